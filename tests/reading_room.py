"""A results folder with a doubtful basal slice, and a browser: what the tests of the report and the review share."""

import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from data_prep.cine import Segmentation
from data_prep.end_slices import EndSlices

MARKUP = '</script><img src=x onerror="document.title=1">&amp;'
QUIET = ("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update")


def with_doubtful_slice(labels, cine, made_by, index, fraction):
    fractions = np.ones((2, *labels.shape[2:]))
    fractions[:, index] = fraction
    found = EndSlices(fractions, labels)
    return Segmentation(found.labels(), cine, made_by, end_slices=found)


@contextmanager
def chromium():
    if not (program := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)
