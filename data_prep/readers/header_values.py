"""Values from headers that are used only if they are plausible."""

from data_prep import anatomy

UNSET = 1.0  # what scanners and writers leave in a field that nobody filled in, if not 0


def plausible_height_cm(height_cm: float | None) -> float | None:
    return height_cm if height_cm in anatomy.HEIGHT_CM else None


def plausible_weight_kg(weight_kg: float | None) -> float | None:
    return weight_kg if weight_kg in anatomy.WEIGHT_KG and weight_kg != UNSET else None


def plausible_frame_time_ms(frame_time_ms: float | None) -> float | None:
    return frame_time_ms if frame_time_ms in anatomy.FRAME_TIME_MS and frame_time_ms != UNSET else None


def unitless_frame_time_ms(step: float) -> float | None:
    """A step of 0.01 to 0.1 can only be seconds, as ukbb_cardiac writes it. Any other could be anything."""
    return 1000 * float(step) if 0.01 <= round(float(step), 6) <= 0.1 else None
