"""Thresholds of the flags, from the expert labels of ACDC's 80 training patients.

`python benchmarks/function.py limits DATA` derives them. Unless a comment says otherwise, a limit lies a tenth beyond
the most extreme patient. That of a note is the percentile that one patient in ten passes.
"""

ELONGATION = 1.69
OFF_PLANE_ELONGATION = 1.13  # the median: the header already speaks against a short axis
MIN_CONTRAST = 0.98  # half the lowest, to leave room for other scanners and sequences
MIN_SYNCHRONY = 0.745
OPEN_RING = 0.174
OPEN_INNER_RING = 0.0
LV_STEEPEST_EJECTION = 2.78  # in end-diastolic volumes a beat, from ED to ES
RV_STEEPEST_EJECTION = 2.82
MAX_FRAMES = 35  # the most; finer steps would set the limit of a jump below the labels' noise
MIN_SV_RATIO = 0.0545
MIN_SV_RATIO_NOTE = 0.487
MIN_SV_ML = 19.8
MAX_SV_ML = 141.0
MIN_WALL_ML = 29.7
MAX_WALL_ML = 285.0
WALL_CHANGE = 0.318
SLICE_GAP_NOTE_MM = 10.0
SHIFT_NOTE_MM = 7.9
