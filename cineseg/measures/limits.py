"""Thresholds of the flags, from the expert labels of ACDC's 80 training patients.

`python benchmarks/function.py limits DATA` derives them. Unless a comment says otherwise, warning thresholds are the
training set's extremes plus 10%, and note thresholds are its 10th or 90th percentile.
"""

# The view.
MAX_ELONGATION = 1.69  # the LV cavity's long axis over its short axis
MAX_ELONGATION_OFF_PLANE = 1.13  # the median, because the header already speaks against a short-axis view
MIN_CONTRAST = 0.98  # half the lowest, to leave room for other scanners and sequences
MAX_OPEN_FRACTION = 0.174  # of the LV cavity's border, without myocardium
MAX_OPEN_FRACTION_INNER = 0.0  # the same, without the cavity's first and last slice

# The heartbeat.
MIN_SYNCHRONY = 0.745
MAX_LV_EJECTION_RATE = 2.78  # the mean rate from ED to ES, in end-diastolic volumes per beat
MAX_RV_EJECTION_RATE = 2.82
MAX_FRAMES = 35  # the highest count; with more, the threshold of a jump would fall below the labels' noise

# Volumes.
MIN_SV_ML = 19.8
MAX_SV_ML = 141.0
MIN_SV_RATIO = 0.0545  # the smaller of the LV's and RV's stroke volumes over the larger
MIN_SV_RATIO_NOTE = 0.487
MIN_MYOCARDIUM_ML = 29.7
MAX_MYOCARDIUM_ML = 285.0
MAX_MYOCARDIUM_CHANGE = 0.318  # between ED and ES, as a fraction of the larger volume

# The stack.
MAX_SLICE_GAP_NOTE_MM = 10.0
MAX_SLICE_SHIFT_NOTE_MM = 7.9
