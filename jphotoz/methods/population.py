"""The method `population`: mixture density networks, taught by a learnt population of galaxies.

`training/teaching` adds the taught rows. From there on it is the method `mixture`.
"""

from dataclasses import dataclass, fields

from jphotoz.methods import mixture
from jphotoz.population.tuning import PopulationTuning
from jphotoz.settings import MAX_EPOCHS, MAX_ROWS, number


@dataclass(frozen=True, kw_only=True)
class PopulationSettings(mixture.MixtureSettings, PopulationTuning):
    # The AB magnitude of a flux of 1, if the columns' names do not tell it.
    flux_zero_point: float | None = number(None, -60.0, 60)
    # Each holds out one fold of the spectra. Their disagreement widens the densities.
    populations: int = number(6, 2, 64)
    # Copies of the photometry. A posterior costs far more than a draw, so each gives several.
    teaching_rows: int = number(18_000, 100, 1_000_000)
    draws: int = number(6, 1, 100)
    # The most that those rows count for together, in spectra, unless there are more spectra.
    teaching_weight: float = number(9000.0, 1.0, MAX_ROWS)
    # The copies move by this share of each band's error, and all bands together by this many mag.
    jitter: float = number(0.5, 0.0, 10)
    brightness_jitter: float = number(0.05, 0.0, 5)
    # Posteriors are raised to this power, because the networks smooth them again. Draws then
    # scatter by this share of ln(1 + z), for what every population gets wrong alike.
    sharpening: float = number(1.2, 0.1, 10)
    blur: float = number(0.015, 0.0, 0.5)
    # The taught rows are noisy, so their number says little of how long the networks need.
    taught_epochs: int = number(40, 1, MAX_EPOCHS)
    # Below this share it fails on these objects, as on quasars, and teaching would only do harm.
    least_share: float = number(0.2, 0.0, 1)
    # A row is flagged above this χ² per colour. So are 2-4% of real galaxies.
    misfit_limit: float = number(5.0, 0.0, 1e9)

    def tuning(self) -> PopulationTuning:
        """The kernels' settings alone, so that changing another compiles nothing."""
        names = {field.name for field in fields(PopulationTuning)} - {"seed"}
        return PopulationTuning(**{name: getattr(self, name) for name in names})


METHOD = mixture.METHOD._replace(
    summary="the same, taught by a learnt population of galaxies, for few, biased or no spectra",
    defaults=PopulationSettings(),
    is_taught=True,
)
