"""Flags, which say what to know before trusting a result, and the registry of their codes.

`docs/flags.md` lists the registry, and says when each flag is raised. Users filter tables by the codes, so a code is
never renamed.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from data_prep.wording import for_the_caller

Severity = Literal["note", "warning"]


@dataclass(frozen=True)
class Flag:
    """One finding, made by `make_flag`. `slice` and `frame` count from 0."""

    code: str
    severity: Severity
    message: str
    slice: int | None = None
    frame: int | None = None

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Flag":
        """A flag as a JSON file holds it. It keeps the wording of the version that stored it."""
        return cls(stored["code"], stored["severity"], stored["message"], stored.get("slice"), stored.get("frame"))


@dataclass(frozen=True)
class FlagType:
    """What all flags of one code have in common.

    Attributes:
        severities: One, or both if the circumstances decide.
        effect: A sentence on the figures that are in doubt or withheld.
        advice: What to do next.
    """

    severities: tuple[Severity, ...]
    effect: str
    advice: str


NOTE: tuple[Severity, ...] = ("note",)
WARNING: tuple[Severity, ...] = ("warning",)
NOTE_OR_WARNING: tuple[Severity, ...] = ("note", "warning")

REGISTRY = {
    # Reading images
    "spacing_unknown": FlagType(
        WARNING,
        effect="Lengths, areas, volumes and mass are withheld.",
        advice="Give the true spacing with --spacing.",
    ),
    "spacing_given": FlagType(
        NOTE,
        effect="Lengths, areas, volumes and mass depend on it.",
        advice="Check it against the scan protocol.",
    ),
    "spacing_kept": FlagType(
        WARNING,
        effect="Lengths, areas, volumes and mass use the file's spacing.",
        advice="If that is wrong, fix the file's header.",
    ),
    "slices_read_as_frames": FlagType(
        WARNING,
        effect="Volumes, mass and EF are withheld.",
        advice="For volumes, give the whole stack; if this is one, check its slice spacing.",
    ),
    "not_a_number": FlagType(
        NOTE_OR_WARNING,
        effect="The contours may be wrong there.",
        advice="Check the contours, or export the images again.",
    ),
    "repetition_time": FlagType(
        NOTE,
        effect="It is no frame time, so heart rate, cardiac output and peak rates are withheld.",
        advice="Use the DICOM files if you have them.",
    ),
    "files_joined": FlagType(
        NOTE,
        effect="All figures come from those files together.",
        advice="To read one alone, name only that file.",
    ),
    "part_of_a_stack": FlagType(
        WARNING,
        effect="Volumes, mass and EF need the whole stack.",
        advice="Give the DICOM files as one study, with one StudyInstanceUID and patient.",
    ),
    "body_size_unread": FlagType(
        NOTE,
        effect="Figures indexed to body surface area need it.",
        advice="Correct the file, or measure with --height and --weight.",
    ),
    "uids_ignored": FlagType(
        NOTE,
        effect="All figures assume that they are one patient's.",
        advice="Keep each patient in a folder of their own.",
    ),
    "no_positions": FlagType(
        NOTE,
        effect="The slices' order rests on it, and the patient's orientation is unknown.",
        advice="Check that the view is a short axis.",
    ),
    "slice_resampled": FlagType(
        NOTE,
        effect="Its labels lie on the other slices' grid.",
        advice="Check that slice.",
    ),
    "phases_dropped": FlagType(
        NOTE_OR_WARNING,
        effect="The end of diastole is missing, so EDV and EF may be too low.",
        advice="Check the volume curve.",
    ),
    "damaged_files": FlagType(
        WARNING,
        effect="If they held a first or last slice, volumes and mass are too low.",
        advice="List them with `cineseg inspect`, and export them again.",
    ),
    "unusual_plane": FlagType(
        WARNING,
        effect="All figures are in doubt.",
        advice="Check in the report that it is a short-axis cine.",
    ),
    "not_a_cine": FlagType(
        WARNING,
        effect="All figures are in doubt.",
        advice="Check in the report that it is a short-axis cine.",
    ),
    "other_stack": FlagType(
        NOTE_OR_WARNING,
        effect="All figures come from the series that was taken.",
        advice="Check that it is the one that you meant.",
    ),
    "slice_repeated": FlagType(
        NOTE,
        effect="All figures use the scan that was taken.",
        advice="Check that slice.",
    ),
    "uneven_gaps": FlagType(
        WARNING,
        effect="Volumes use the true slice positions, but NIfTI and NRRD files hold only the mean gap.",
        advice="Check that no slice is missing from the export.",
    ),
    "slices_shifted": FlagType(
        NOTE_OR_WARNING,
        effect="Volumes are not affected, as they use the distance along the slices' normal.",
        advice="Check the slices' alignment before using the labels in 3D.",
    ),
    "no_trigger_times": FlagType(
        NOTE,
        effect="Volume curves and peak rates depend on the order of the frames.",
        advice="Check that the cine plays smoothly.",
    ),
    "phases_missing": FlagType(
        WARNING,
        effect="ED or ES may be missing, so EF may be too low.",
        advice="Export the series again with all its phases.",
    ),
    "heart_rate_varies": FlagType(
        WARNING,
        effect="A frame may not show the same phase in every slice, so ESV, EF and peak rates are in doubt.",
        advice="Check ED and ES in every slice.",
    ),
    # Post-processing
    "much_cleaned": FlagType(
        WARNING,
        effect="That ventricle's volumes and EF are in doubt.",
        advice="Check that frame's contours.",
    ),
    # The view and the heartbeat
    "images_out_of_order": FlagType(
        WARNING,
        effect="All figures are withheld.",
        advice="Give the DICOM files, or reorder the array; if they are in order, measure with --trust-view.",
    ),
    "no_heart": FlagType(
        WARNING,
        effect="All figures are withheld.",
        advice="Check the series and the contours; if the LV is outlined correctly, measure with --trust-view.",
    ),
    "not_short_axis": FlagType(
        WARNING,
        effect="All figures are withheld.",
        advice="Check the series and the contours; if this is a short-axis view, measure with --trust-view.",
    ),
    "ungated": FlagType(
        NOTE_OR_WARNING,
        effect="ED, ES and all figures that need them are withheld.",
        advice="If two frames show ED and ES in every slice, measure with them as --ed and --es.",
    ),
    "no_beat": FlagType(
        WARNING,
        effect="ED, ES and all figures that need them are withheld.",
        advice="Check that the series is a cine; if the LV does contract, measure with --ed and --es.",
    ),
    "check_overruled": FlagType(
        WARNING,
        effect="All figures are wrong if the check was right.",
        advice="Check the view, the contours, ED and ES in the report.",
    ),
    "frames_missing": FlagType(
        NOTE_OR_WARNING,
        effect="Peak rates are withheld, and so are ED, ES and EF unless both frames are given.",
        advice="Label the missing frames, or measure with --ed and --es.",
    ),
    "dyssynchrony": FlagType(
        WARNING,
        effect="If the gating failed, EDV, ESV and EF are wrong.",
        advice="Play the cine to tell dyskinesia from failed gating.",
    ),
    "misses_es": FlagType(
        WARNING,
        effect="The frames may miss ES, so ESV may be too high and EF too low.",
        advice="Check that the export has all phases.",
    ),
    "misses_ed": FlagType(
        NOTE,
        effect="The frames may miss ED, as with prospective gating, so EDV and EF may be too low.",
        advice="Check the volume curve.",
    ),
    "few_frames": FlagType(
        NOTE,
        effect="They may miss ED and ES, and peak rates are withheld.",
        advice="Use the whole cine if you have it.",
    ),
    "single_frame": FlagType(
        NOTE,
        effect="EF is withheld, and so are EDV and ESV unless the phase is given.",
        advice="Measure with --ed 0 or --es 0 if you know the phase, or name a cine's files frame0, frame1 and so on.",
    ),
    "single_slice": FlagType(
        NOTE,
        effect="Areas replace volumes, and mass and EF are withheld.",
        advice="Use the whole stack if you have it.",
    ),
    "no_timing": FlagType(
        NOTE,
        effect="Cardiac output needs the heart rate, and peak rates need the frame time.",
        advice="Use the DICOM files if you have them.",
    ),
    "no_body_size": FlagType(
        NOTE,
        effect="Figures indexed to body surface area are withheld.",
        advice="Measure with --height and --weight.",
    ),
    # The labels
    "no_rv": FlagType(
        NOTE_OR_WARNING,
        effect="All RV figures are withheld.",
        advice="Draw the RV if you need them.",
    ),
    "gap": FlagType(
        WARNING,
        effect="Its volume is too low there.",
        advice="Check that slice, and correct its contours.",
    ),
    "broken_wall": FlagType(
        WARNING,
        effect="LV volume, mass and myocardial thickness may be wrong.",
        advice="Check that slice, and correct its contours.",
    ),
    "volume_jump": FlagType(
        WARNING,
        effect="That ventricle's peak rates are withheld, and its EF is in doubt if the frame is ED or ES.",
        advice="Check that slice, and correct its contours.",
    ),
    "volume_step": FlagType(
        NOTE,
        effect="That ventricle's peak rates are withheld.",
        advice="Check that slice.",
    ),
    "stroke_volume_implausible": FlagType(
        WARNING,
        effect="Volumes and EF are in doubt.",
        advice="Check the spacing, and the contours at ED and ES.",
    ),
    "stroke_volumes_unequal": FlagType(
        NOTE,
        effect="Unless a valve leaks or there is a shunt, one ventricle's EF is wrong.",
        advice="Check the basal slices at ED and ES.",
    ),
    "volume_implausible": FlagType(
        WARNING,
        effect="Volumes and mass are in doubt.",
        advice="Check the spacing, and that the slices are those of one frame.",
    ),
    "wall_volume_implausible": FlagType(
        WARNING,
        effect="LV mass and myocardial thickness are in doubt.",
        advice="Check the spacing, and the contours at ED and ES.",
    ),
    "doubtful_slice": FlagType(
        NOTE_OR_WARNING,
        effect="That ventricle's volumes and EF depend on where it ends.",
        advice="Include or exclude that slice in cineseg review.",
    ),
    "stack_ends_in_ventricle": FlagType(
        NOTE_OR_WARNING,
        effect="If the ventricles extend further, volumes and mass are too low, and EF may be wrong.",
        advice="Check that no slice is missing from the export.",
    ),
    "field_of_view_cut": FlagType(
        WARNING,
        effect="That ventricle's figures leave out what lies beyond the image.",
        advice="Use the uncropped images if you have them.",
    ),
    "sparse_slices": FlagType(
        NOTE,
        effect="Volumes, mass and EF are less precise.",
        advice="Check that no slice is missing from the export.",
    ),
    "shifted_slice": FlagType(
        NOTE,
        effect="If it comes from a different breath-hold, volumes may count a level twice or miss one.",
        advice="Check that slice.",
    ),
    "wall_unmeasured": FlagType(
        NOTE,
        effect="Strain is withheld, and myocardial thickness may be too.",
        advice="Check the myocardium's contours.",
    ),
    "segments_unplaced": FlagType(
        NOTE,
        effect="Figures by segment are withheld.",
        advice="Use the mean myocardial thickness, or the DICOM files if you have them.",
    ),
    "segments_partial": FlagType(
        NOTE,
        effect="Their thickening is withheld, and so is their thickness at ED, ES or both.",
        advice="Check the myocardium's contours at that level.",
    ),
    # Your own choices
    "edited": FlagType(
        NOTE,
        effect="All figures come from these labels.",
        advice="Measure again after any further edit.",
    ),
    "fraction_changed": FlagType(
        NOTE,
        effect="That ventricle's volumes and EF have changed by more than the edit itself.",
        advice="Check that the ventricle ends where you meant it to; if not, draw or erase that slice's contour.",
    ),
    "frames_given": FlagType(
        NOTE,
        effect="All figures at ED and ES depend on this choice.",
        advice="To find the frames automatically, measure with --reset.",
    ),
    "frames_kept": FlagType(
        NOTE,
        effect="All figures at ED and ES use the earlier frames.",
        advice="To use other frames, measure with --ed and --es.",
    ),
    "frames_moved": FlagType(
        WARNING,
        effect="That ventricle's ED and ES were found again, perhaps in uncorrected frames.",
        advice="Check both frames, or measure with --ed and --es.",
    ),
}


def make_flag(
    code: str, found: str, *, severity: Severity | None = None, slice: int | None = None, frame: int | None = None
) -> Flag:
    """A flag whose message says what was found, which figures that affects, and what to do.

    Args:
        code: A key of `REGISTRY`, which supplies the last two parts.
        found: Whole sentences on what was found, with its numbers, slice and frame.
        severity: Needed only for a code that is a note or a warning by circumstance.
        slice: With `frame`, the image that the report links to.
    """
    if code not in REGISTRY:
        raise ValueError(f"{code!r} is not a flag code. Add it to data_prep.flags.REGISTRY and docs/flags.md.")
    flag_type = REGISTRY[code]
    if severity is None and len(flag_type.severities) == 1:
        severity = flag_type.severities[0]
    if severity is None or severity not in flag_type.severities:
        raise ValueError(f"The severity of {code!r} must be {' or '.join(flag_type.severities)}, not {severity}.")
    return Flag(code, severity, f"{found} {flag_type.effect} {for_the_caller(flag_type.advice)}", slice, frame)
