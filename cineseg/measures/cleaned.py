"""What post-processing removed and added at ED and ES."""

import numpy as np
from numpy.typing import NDArray

from cineseg.measures import flag_thresholds
from cineseg.measures.phases import Phases
from cineseg.measures.result import Cleaned
from cineseg.measures.sections import STRUCTURE_NAMES, Sections
from cineseg.measures.volumetry import disc_volumes_ml
from data_prep.cine import Structure
from data_prep.flags import Flag, make_flag


def cleaned_volumes(sections: Sections, structure: Structure, phases: Phases) -> Cleaned:
    """Unknown for labels that came without a record of their post-processing."""
    if sections.cleaned_pixels is None or not sections.is_stack or not sections.cine.spacing_known:
        return Cleaned()
    change_ml = _removed_and_added_ml(sections, structure)
    at_ed, at_es = ([None, None] if frame is None else change_ml[:, frame].tolist() for frame in (phases.ed, phases.es))
    return Cleaned(*at_ed, *at_es)


def most_cleaned(sections: Sections, structure: Structure, phases: Phases) -> tuple[float, int]:
    """What was removed and added together, as a fraction of the structure's largest volume, and in which frame.

    That is the worse of ED and ES, or the frame of the largest LV if neither is known.
    """
    changed_ml = _removed_and_added_ml(sections, structure).sum(axis=0)
    frame = max(phases.known or [sections.largest_lv_frame], key=lambda frame: changed_ml[frame])
    largest_ml = sections.volume_ml[structure].max()
    return (float(changed_ml[frame] / largest_ml) if largest_ml else 0.0), frame


def cleaned_flags(
    sections: Sections, structure: Structure, phases: Phases, max_fraction: float = flag_thresholds.MAX_CLEANED_FRACTION
) -> list[Flag]:
    fraction, frame = most_cleaned(sections, structure, phases)
    if fraction <= max_fraction:
        return []
    name = STRUCTURE_NAMES[structure]
    if sections.is_stack and sections.cine.spacing_known:
        removed_ml, added_ml = _removed_and_added_ml(sections, structure)[:, frame]
        found = f"Post-processing removed {removed_ml:.0f} mL from the {name} and added {added_ml:.0f} mL"
    else:
        found = f"Post-processing changed the {name} by {fraction:.0%} of its largest size"
    return [make_flag("much_cleaned", f"{found} in frame {frame}.", frame=frame)]


def _removed_and_added_ml(sections: Sections, structure: Structure) -> NDArray[np.float64]:
    """`(2, frame)`. A change counts as far as its slice does, so these are what the volumes lost and gained."""
    if sections.cleaned_pixels is None:
        return np.zeros((2, sections.frame_count))
    area_mm2 = sections.cleaned_pixels[:, structure] * sections.pixel_mm.prod()
    return (disc_volumes_ml(area_mm2, sections.cine) * sections.discs.fractions[structure]).sum(axis=1)
