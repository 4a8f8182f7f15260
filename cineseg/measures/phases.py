"""Which frames are end-diastole (ED) and end-systole (ES)."""

from dataclasses import dataclass

from cineseg.measures.sections import Sections
from cineseg.measures.volumetry import ejection_fraction_percent
from data_prep.cine import CineError, Structure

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


def ef_percent(sections: Sections, structure: Structure, phases: Phases) -> float:
    """Between two known frames; NaN if the ventricle is absent at ED."""
    edv_ml, esv_ml = sections.volume_ml[structure, phases.known].tolist()
    return ejection_fraction_percent(edv_ml, esv_ml)


def find_phases(
    sections: Sections, structure: Structure, *, min_slices_to_trim: int = 6, min_ef_percent: float = MIN_EF_PERCENT
) -> Phases:
    """The frames in which a ventricle is largest and smallest.

    Whether the basal slice counts can flip from frame to frame, and that outweighs the flat top of the volume curve.
    So only the steady slices vote: those that hold the cavity in every frame. Of `min_slices_to_trim` or more, the
    first and last are left out too, as the least certain. If the steady slices show no beat, the whole volume decides.
    """
    disc_ml = sections.disc_ml[structure]
    steady_disc_ml = disc_ml[(disc_ml > 0).all(axis=1)]
    if len(steady_disc_ml) >= min_slices_to_trim:
        steady_disc_ml = steady_disc_ml[1:-1]
    steady_ml = steady_disc_ml.sum(axis=0)

    by_steady_slices = Phases(ed=int(steady_ml.argmax()), es=int(steady_ml.argmin()))
    if ef_percent(sections, structure, by_steady_slices) >= min_ef_percent:
        return by_steady_slices
    volume_ml = sections.volume_ml[structure]
    return Phases(ed=int(volume_ml.argmax()), es=int(volume_ml.argmin()))
