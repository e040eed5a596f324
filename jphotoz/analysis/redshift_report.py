"""The tables and pictures that describe a redshift model's scores."""

from jphotoz.analysis import plots
from jphotoz.analysis.page import Page
from jphotoz.models.evaluation import redshift_scores
from jphotoz.models.outcomes import Outcome


def add_redshift_sections(page: Page, outcome: Outcome, suffix: str) -> None:
    z_true, z_phot, z_err = (outcome.columns[name] for name in ("z_true", "z_phot", "z_err"))
    page.heading("Scores")
    page.table([{"score": k, "value": v} for k, v in redshift_scores(outcome.columns).items()])
    page.figure("redshifts", plots.redshift_plot(z_true, z_phot, f"Redshifts{suffix}"))
    page.figure("residuals", plots.residual_plot(z_true, z_phot, z_err, f"Residuals{suffix}"))
