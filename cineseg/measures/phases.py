"""Which frames are end-diastole (ED) and end-systole (ES)."""

from dataclasses import dataclass

from cineseg.measures.sections import STRUCTURE_NAMES, Sections
from cineseg.measures.volumetry import VentricleVolumes
from data_prep.cine import CineError, Structure
from data_prep.flags import Flag, make_flag

MIN_EF_PERCENT = 3.0  # less is the noise of labels on a heart that does not move


@dataclass(frozen=True)
class Phases:
    """The frames of ED and ES, counted from 0. Either may be unknown."""

    ed: int | None = None
    es: int | None = None

    @property
    def known(self) -> list[int]:
        """The frames that are known, ED first."""
        return [frame for frame in (self.ed, self.es) if frame is not None]

    @property
    def complete(self) -> bool:
        return self.ed is not None and self.es is not None

    def filled_from(self, other: "Phases") -> "Phases":
        """These frames, with the other's in place of those that are unknown."""
        return Phases(other.ed if self.ed is None else self.ed, other.es if self.es is None else self.es)

    def __str__(self) -> str:
        named = (("ED", self.ed), ("ES", self.es))
        return " and ".join(f"frame {frame} as {name}" for name, frame in named if frame is not None)


def check_frames_exist(phases: Phases, frame_count: int) -> None:
    for name, frame in (("ED", phases.ed), ("ES", phases.es)):
        if frame is not None and not 0 <= frame < frame_count:
            raise CineError(f"{name} frame {frame} does not exist. The frames count from 0 to {frame_count - 1}.")
    if phases.complete and phases.ed == phases.es:
        raise CineError(f"Frame {phases.ed} cannot be both ED and ES.")


def check_frames_have_lv(phases: Phases, sections: Sections) -> None:
    for frame in phases.known:
        if not sections.has_lv[frame]:
            raise CineError(f"Frame {frame} has no LV cavity, so it cannot be ED or ES. Choose a labelled frame.")


def volumes_at(sections: Sections, structure: Structure, phases: Phases) -> VentricleVolumes:
    """For two known frames. The EF is NaN if the ventricle is absent at ED."""
    edv_ml, esv_ml = sections.volume_ml[structure, phases.known].tolist()
    return VentricleVolumes(edv_ml, esv_ml)


def ed_or_largest_frame(sections: Sections, phases: Phases) -> int:
    return sections.largest_lv_frame if phases.ed is None else phases.ed


def find_phases(sections: Sections, structure: Structure) -> Phases:
    """The frames in which a ventricle is largest and smallest, whether or not whole slices are then reported."""
    volume_ml = sections.fractional_discs.volume_ml[structure]
    return Phases(ed=int(volume_ml.argmax()), es=int(volume_ml.argmin()))


def can_be_phases(sections: Sections, structure: Structure, phases: Phases) -> bool:
    """Whether each known frame exists and shows the ventricle, and the ventricle shrinks from ED to ES."""
    is_shown = sections.area_mm2[structure].any(axis=0)
    if not all(0 <= frame < sections.frame_count and is_shown[frame] for frame in phases.known):
        return False
    return not phases.complete or volumes_at(sections, structure, phases).ef_percent > 0


def find_rv_phases(sections: Sections, lv_phases: Phases, given: Phases, kept: Phases) -> Phases:
    """The RV's own ED and ES: as `given`, else as `kept` if they still fit, else its largest and smallest volume.

    They are the LV's if the RV is missing from a frame, which may be its true ED or ES, or if it would beat against
    the LV, which would pass a fault in its contours for an EF.
    """
    if not lv_phases.complete:
        return lv_phases
    fixed = given.filled_from(kept)
    if not can_be_phases(sections, Structure.RV, fixed):
        fixed = given
    if not sections.area_mm2[Structure.RV].any(axis=0).all():
        return fixed.filled_from(lv_phases)
    own = fixed.filled_from(find_phases(sections, Structure.RV))
    return own if can_be_phases(sections, Structure.LV, own) else lv_phases


def moved_flags(structure: Structure, expected: Phases, found: Phases) -> list[Flag]:
    """A warning if a ventricle is not measured in the frames that were `expected` to stay after a correction."""
    if not found.complete or expected.filled_from(found) == found:
        return []
    earlier = f"The earlier choice of {expected} no longer fits the {STRUCTURE_NAMES[structure]}'s labels"
    return [make_flag("frames_moved", f"{earlier}, so it takes {found}.")]
