"""The end slices whose fractions a correction has changed. Even a small edit makes such a slice count whole."""

from cineseg.measures.phases import Phases
from cineseg.measures.sections import STRUCTURE_NAMES, Sections
from data_prep.cine import Structure
from data_prep.flags import Flag, make_flag


def changed_fraction_flags(sections: Sections, structure: Structure, phases: Phases) -> list[Flag]:
    """A note for each image at ED or ES that counted in part, and now counts whole or not at all."""
    if sections.network_fractions is None or sections.whole_slices:
        return []
    flags = []
    for frame in phases.known:
        for index in range(sections.slice_count):
            image = structure, index, frame
            was_percent = round(100 * sections.network_fractions[image])
            now_percent = round(100 * sections.discs.fractions[image])
            if 0 < was_percent < 100 and now_percent != was_percent and sections.discs.contour_ml[image] > 0:
                found = f"Slice {index} now counts {now_percent}% for the {STRUCTURE_NAMES[structure]}"
                found += f" (was {was_percent}%) in frame {frame}."
                flags.append(make_flag("fraction_changed", found, slice=index, frame=frame))
    return flags
