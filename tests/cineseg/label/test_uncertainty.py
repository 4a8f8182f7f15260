from dataclasses import replace

import numpy as np
from scipy.stats import spearmanr

from cineseg.label.uncertainty import frame_uncertainty
from data_prep.cine import Segmentation
from data_prep.readers import read_cine
from tests.datasets import dice
from tests.scanner import small_phantom


def test_only_a_frame_whose_labels_depend_on_the_view_or_are_missing_is_unsure():
    def segment(cine):
        labels = cine.pixels.copy()
        if cine.spacing_mm != phantom.cine.spacing_mm:
            labels[..., 1] = np.roll(labels[..., 1], 1, axis=0)
        labels[..., 2] = 0
        return Segmentation(labels, cine)

    phantom = small_phantom()
    sure, biased, missing, *_ = frame_uncertainty(replace(phantom.cine, pixels=phantom.labels), segment)
    assert sure == 0 < biased < missing == 1


def test_the_model_is_less_sure_of_the_held_out_volumes_that_it_segments_worse(real_data, segmenters):
    segment, unsure, errors = segmenters("msunet").segment, [], []
    for path in real_data("acdc").rglob("patient??[05]_frame*_gt.nii.gz"):
        cine = read_cine(str(path).replace("_gt.", "."))
        unsure += frame_uncertainty(cine, segment)
        errors.append(1 - dice(segment(cine).labels, read_cine(path).pixels))
    assert len(errors) == 40
    assert spearmanr(unsure, errors).statistic > 0.4
