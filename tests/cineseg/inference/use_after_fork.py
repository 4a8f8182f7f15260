"""Uses segmenters and streams, forks, and uses them again in the child, which then exits in the ordinary way."""

import os
import signal
import sys

import numpy as np
import torch

import cineseg
from data_prep.phantom import make_phantom

cine = make_phantom(seed=11, shape=(150, 170, 2, 3), spacing_mm=(1.7, 1.6, 18)).cine
segmenters = [cineseg.Segmenter(overrides={"runtime": runtime}) for runtime in ("openvino", "torch")]
streams = [segmenter.stream(cine.spacing_mm) for segmenter in segmenters]
expected = segmenters[1].segment(cine).labels
expected_live = [stream.push(cine.pixels[..., 0]) for stream in streams]
threads = torch.get_num_threads()


def check(labels, reference):
    assert reference.any()
    assert np.count_nonzero(labels != reference) < 0.02 * np.count_nonzero(reference)


def in_child(work):
    if child := os.fork():
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 0
    else:
        signal.alarm(60)  # a child that hangs must not outlive the test
        work()
        sys.exit()


# A child each, so that none is prepared by what another did.
in_child(lambda: check(streams[0].push(cine.pixels[..., 0]), expected_live[0]))
in_child(lambda: check(streams[1].push(cine.pixels[..., 0]), expected_live[1]))
in_child(lambda: check(segmenters[0].segment(cine).labels, expected))
in_child(lambda: check(cineseg.Segmenter().segment(cine).labels, expected))

check(streams[0].push(cine.pixels[..., 0]), expected_live[0])
assert torch.get_num_threads() == threads
