"""What happens in the app's folder before the server starts."""

from collections.abc import Callable, Iterable
from pathlib import Path

from cineseg.label import format_1
from cineseg.label.cines import OfferedCines, find_inputs
from cineseg.label.folder import AppFolder
from cineseg.label.store import LabelStore
from data_prep.readers import Study


def offer_cines(
    studies: Path,
    app: AppFolder,
    series: tuple[int, ...] | None = None,
    progress: Callable[[list[Study]], Iterable[Study]] = iter,
) -> tuple[OfferedCines, list[str]]:
    """The cines to serve, and why each of the other studies was refused."""
    inputs = find_inputs(studies, app)
    format_1.list_as_studies(app, inputs)
    cines = OfferedCines(app)
    refusals = cines.scan(inputs, series, progress)
    format_1.import_submitted_labels(LabelStore(cines))
    return cines, refusals
