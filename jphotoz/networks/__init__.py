"""Networks and their training, as pure functions over pytrees and plain arrays."""

from jphotoz.networks import levenberg, losses
from jphotoz.networks.ensemble import (
    apply_ensemble,
    init_ensemble,
    select_members,
    train_ensemble,
)
from jphotoz.networks.levenberg import Objective
from jphotoz.networks.mlp import Layer, Params, apply, count_params, init_params
from jphotoz.networks.rounds import Ensemble
from jphotoz.networks.rows import Rows, pack_rows
from jphotoz.networks.stopping import Stop

__all__ = [
    "Ensemble",
    "Layer",
    "Objective",
    "Params",
    "Rows",
    "Stop",
    "apply",
    "apply_ensemble",
    "count_params",
    "init_ensemble",
    "init_params",
    "levenberg",
    "losses",
    "pack_rows",
    "select_members",
    "train_ensemble",
]
