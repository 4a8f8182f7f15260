"""Thresholds of the flags, from the expert labels of ACDC's 80 training patients.

`python benchmarks/function.py limits DATA` derives them, except the last 4 groups, which are chosen by hand.
Unless a comment says otherwise, warning thresholds are the training set's extremes plus 10%, and note thresholds are
its 10th or 90th percentile.
"""

# The view.
MAX_ELONGATION = 1.69  # the LV cavity's long axis over its short axis
MAX_ELONGATION_OFF_PLANE = 1.13  # the median, because the header already speaks against a short-axis view
MIN_CONTRAST = 0.98  # half the lowest, to leave room for other scanners and sequences
MAX_OPEN_EDGE_FRACTION = 0.174  # of the pixel edges around the LV cavity, with no myocardium behind them
MAX_OPEN_EDGE_FRACTION_INNER = 0.0  # the same, without the cavity's first and last slice
MAX_OPEN_EDGE_FRACTION_OFF_PLANE = 0.0  # chosen by hand: in an unusual plane, any opening is too much

# The heartbeat.
MIN_SYNCHRONY = 0.745
MAX_LV_EJECTION_RATE = 2.78  # the mean rate from ED to ES, in end-diastolic volumes per beat
MAX_RV_EJECTION_RATE = 2.82
FRAMES_FOR_SMALLEST_JUMP = 35  # the highest count; with more, a jump's threshold would fall below the labels' noise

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

# The size of any LV cavity, well beyond the most dilated.
MAX_LV_LENGTH_MM = 160.0
MAX_LV_ML = 700.0

# Gating. Of stacks whose slices start at random phases, about 1 in 100 passes by this alone.
MIN_TRIGGER_SYNCHRONY = 0.5  # with the trigger, and with the neighbouring slices

# Coverage, chosen on the same labels, whole and cut. `python benchmarks/function.py coverage DATA` gives the errors.
MIN_CUT_BASE_LV_WIDTH = 0.93  # the basal slice's area within the epicardium, over the largest
MAX_CUT_BASE_RV_TAPER = 0.86  # the RV's area 20 mm nearer the apex, over that in the basal slice
MAX_APEX_AREA_FRACTION = 0.55  # the apical slice's cavity area, over the largest
MAX_IMAGE_EDGE_CONTACT = 0.6  # a ventricle's length along the image's edge, over its diameter

# Doubt, which depends on the weights. `python benchmarks/doubt.py DATA` shows how well they do.
SURE_FRACTION_MARGIN = 0.2  # a slice whose fraction is within this of 0 or 1 is not doubtful
LV_EF_RANGE_NOTE_POINTS = 4.0  # a range this wide is a note, or a warning if it spans a cut-off
LV_EF_RANGE_WARNING_POINTS = 10.0  # a wider one is always a warning
LV_EF_CUTOFFS_PERCENT = (35.0, 40.0, 50.0)  # at which guidelines change the treatment
RV_EF_RANGE_NOTE_POINTS = 8.0
RV_EF_RANGE_WARNING_POINTS = 30.0
MAX_CLEANED_FRACTION = 0.1  # of a ventricle's largest volume, at ED or ES
RV_DOUBT_WEIGHT = 0.5  # readers differ about twice as much on RV EF as on LV EF
DOUBT_POINTS_PER_WARNING = 5.0
