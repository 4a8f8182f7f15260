"""The dictionary of the tables' columns: each one's unit and meaning."""

from collections.abc import Mapping

from cineseg.measures.aha import SEGMENT_NAMES

Meaning = tuple[str, str]  # the unit and the description

STUDY: dict[str, Meaning] = {
    "study": ("", "The study's name or id, which is that of its folder"),
    "status": ("", "done, no_heart, outdated, unfinished, refused or failed. Only a row that is done has figures"),
    "reason": ("", "Why the status is not done"),
    "warnings": ("", "The codes of the flags that put a figure in doubt, separated by spaces"),
    "notes": ("", "The codes of the other flags"),
    "doubt_score": ("", "Review the highest first. Roughly in points of LV ejection fraction"),
    "review_state": ("", "unread, corrected, approved or rejected. A rejected study's figures are left out"),
    "reader": ("", "Who approved or rejected the study"),
    "review_time": ("", "When, in ISO 8601"),
    "review_comment": ("", "The reader's comment"),
    "format_version": ("", "Of measures.json"),
    "ed_frame": ("", "The LV's end-diastolic frame, counted from 0"),
    "es_frame": ("", "The LV's end-systolic frame, counted from 0"),
    "heart_rate_bpm": ("1/min", "From the recorded R-R interval, or else from the duration of the frames"),
    "frame_time_ms": ("ms", "Time from one frame to the next"),
    "height_cm": ("cm", "The patient's height"),
    "weight_kg": ("kg", "The patient's weight"),
    "body_surface_area_m2": ("m²", "By Mosteller's formula"),
    "vendor": ("", "The scanner's manufacturer"),
    "field_strength_t": ("T", "The scanner's field strength, as recorded"),
    "pixel_size_x_mm": ("mm", "The voxel size along a row"),
    "pixel_size_y_mm": ("mm", "The voxel size along a column"),
    "slice_distance_mm": ("mm", "The voxel size across the slices: their mean distance, with any gap"),
    "model": ("", "The model that made the automatic labels"),
    "weights_sha256": ("", "The hash of its weights"),
    "runtime": ("", "The library that ran it"),
    "precision": ("", "The number format that it ran in"),
    "edited_labels": ("", "Where the latest correction came from"),
    "version": ("", "The version of cineseg that measured the study"),
    "series": ("", "The numbers of the DICOM series taken, separated by spaces"),
}
CAVITY: dict[str, Meaning] = {
    "edv_ml": ("mL", "end-diastolic volume"),
    "esv_ml": ("mL", "end-systolic volume"),
    "sv_ml": ("mL", "stroke volume"),
    "ef_percent": ("%", "ejection fraction"),
    "automatic_ef_percent": ("%", "ejection fraction before any correction"),
    "cardiac_output_l_per_min": ("L/min", "stroke volume times heart rate"),
    "peak_ejection_rate_ml_per_s": ("mL/s", "steepest fall in volume, as a positive number"),
    "peak_filling_rate_ml_per_s": ("mL/s", "steepest rise in volume"),
    "edv_ml_per_m2": ("mL/m²", "end-diastolic volume by body surface area"),
    "esv_ml_per_m2": ("mL/m²", "end-systolic volume by body surface area"),
    "sv_ml_per_m2": ("mL/m²", "stroke volume by body surface area"),
    "cardiac_index_l_per_min_per_m2": ("L/min/m²", "cardiac output by body surface area"),
    "ed_area_cm2": ("cm²", "end-diastolic area, only for a single slice"),
    "es_area_cm2": ("cm²", "end-systolic area, only for a single slice"),
    "area_change_percent": ("%", "fall in area from end-diastole to end-systole, only for a single slice"),
    "volume_single_frame_ml": ("mL", "volume, only for a single frame"),
    "area_single_frame_cm2": ("cm²", "area, only for a single frame of a single slice"),
    "ed_frame": ("", "end-diastolic frame, counted from 0"),
    "es_frame": ("", "end-systolic frame, counted from 0"),
    "ef_low_percent": ("%", "lowest ejection fraction, with each doubtful slice counted or not"),
    "ef_high_percent": ("%", "highest ejection fraction, with each doubtful slice counted or not"),
    "whole_slices_edv_ml": ("mL", "end-diastolic volume by the label file's voxel count"),
    "whole_slices_esv_ml": ("mL", "end-systolic volume by the label file's voxel count"),
    "whole_slices_ef_percent": ("%", "ejection fraction by the label file's voxel count"),
}
CLEANED: dict[str, Meaning] = {
    "ed_removed_ml": ("mL", "that post-processing removed at end-diastole"),
    "ed_added_ml": ("mL", "that post-processing added at end-diastole"),
    "es_removed_ml": ("mL", "that post-processing removed at end-systole"),
    "es_added_ml": ("mL", "that post-processing added at end-systole"),
}
MASS: dict[str, Meaning] = {
    "mass_g": ("g", "myocardial mass at end-diastole, without papillary muscles"),
    "mass_g_per_m2": ("g/m²", "myocardial mass by body surface area"),
}
THICKNESS: dict[str, Meaning] = {
    "ed_thickness_mm": ("mm", "mean thickness at end-diastole"),
    "es_thickness_mm": ("mm", "mean thickness at end-systole"),
    "thickening_percent": ("%", "gain in thickness from end-diastole to end-systole"),
}
STRAIN: dict[str, Meaning] = {
    "circumferential_percent": ("%", "change in length of the mid-wall contour"),
    "endocardial_circumferential_percent": ("%", "change in length of the endocardial contour"),
    "radial_percent": ("%", "change in thickness"),
}


def measures_columns() -> dict[str, Meaning]:
    """Of `measures.csv`."""
    columns = STUDY | _group("lv", "LV", CAVITY | MASS) | _group("rv", "RV", CAVITY)
    columns |= _group("lv_cleaned", "LV cavity", CLEANED) | _group("rv_cleaned", "RV cavity", CLEANED)
    columns |= _group("lv_myocardium_cleaned", "LV myocardium", CLEANED)
    columns |= _group("wall", "LV myocardium:", THICKNESS)
    columns |= _group("contour_strain", "Strain from contours, not tracked tissue:", STRAIN)
    for number, name in enumerate(SEGMENT_NAMES, start=1):
        columns |= _group(f"aha{number:02}", f"AHA segment {number}, {name}:", THICKNESS)
    return columns


def _group(prefix: str, subject: str, figures: Mapping[str, Meaning]) -> dict[str, Meaning]:
    return {f"{prefix}_{name}": (unit, f"{subject} {text}") for name, (unit, text) in figures.items()}
