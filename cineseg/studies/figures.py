"""The measures that follow from a study's state: its current labels, its options, and its ED and ES."""

from dataclasses import asdict

from cineseg.measures import Measures, measure
from cineseg.studies.history import Labels
from cineseg.studies.layout import HISTORY
from cineseg.studies.state import State, Version
from data_prep.cine import Cine, Segmentation
from data_prep.flags import make_flag

PHASES = ("ed_frame", "es_frame")
RV_PREFIX = "rv_"


def as_segmentation(state: State, version: Version, labels: Labels, cine: Cine) -> Segmentation:
    """A version's labels, with what made them and the flags that still apply."""
    if not version.corrected_frames:
        return Segmentation(labels, cine, version.made_by, version.flags)
    # The name of a user's file may be a patient's.
    origin = f"{HISTORY}/{version.file}" if state.has_id else str(version.origin)
    flags = [flag for flag in version.flags if flag.frame is not None and flag.frame not in version.corrected_frames]
    flags.append(make_flag("edited", f"The labels of {_listed(version, labels)} were corrected, last in {origin}."))
    return Segmentation(labels, cine, version.made_by | {"edited_labels": origin}, tuple(flags))


def measure_study(state: State, segmentation: Segmentation) -> Measures:
    """Measures the current labels. Corrected ones keep the ED and ES that were found before.

    Otherwise a smaller cavity drawn at ED would make an uncorrected neighbour the largest, and be left out of the EF.
    """
    kept = state.found_frames if state.is_corrected else {}
    return measure(
        segmentation,
        **asdict(state.measure_options),
        kept_frames=(kept.get("ed_frame"), kept.get("es_frame")),
        kept_rv_frames=(kept.get(f"{RV_PREFIX}ed_frame"), kept.get(f"{RV_PREFIX}es_frame")),
    )


def found_frames(state: State, measures: Measures) -> dict[str, int]:
    """The frames for the state to remember: what `measures` found, unless a correction keeps earlier ones."""
    found = {}
    for name in PHASES:
        if name not in measures.given:
            found |= {name: getattr(measures, name), RV_PREFIX + name: getattr(measures.rv, name)}
    found = {name: frame for name, frame in found.items() if frame is not None}
    if state.is_corrected:
        return found | state.found_frames
    earlier = state.found_frames.items()
    return {name: frame for name, frame in earlier if name.removeprefix(RV_PREFIX) in measures.given} | found


def _listed(version: Version, labels: Labels) -> str:
    frames = version.corrected_frames
    if len(frames) == labels.shape[3]:
        return "all frames"
    return f"frame{'s' if len(frames) > 1 else ''} {', '.join(map(str, frames))}"
