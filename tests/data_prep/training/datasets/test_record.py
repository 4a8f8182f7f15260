import base64
import itertools
import json
import re
from dataclasses import replace

import numpy as np
import pytest

from cineseg.models import SHIPPED, find_bundle
from data_prep.cine import Cine, CineError
from data_prep.phantom import make_phantom
from data_prep.readers import read_cine
from data_prep.training.datasets import (
    Annotation,
    SeenImages,
    TrainingRecord,
    TrainingRun,
    find_labelled,
    fingerprint,
    fingerprints_of,
    read_record,
    record_path,
    write_record,
)
from tests.datasets import SPACING_MM, write_patient

SHAPE = (112, 120, 4, 6)
PHANTOM = make_phantom(shape=SHAPE, spacing_mm=SPACING_MM)


def labelled(pixels, labels):
    return Cine.from_array(pixels, SPACING_MM), [
        Annotation("ED", 0, labels[..., 0], np.ones((labels.shape[2], 4), bool))
    ]


SEEN = SeenImages([fingerprint(*labelled(PHANTOM.cine.pixels, PHANTOM.labels))])


def test_an_image_is_recognised_in_every_voxel_order():
    for x, y, z, axes in itertools.product((1, -1), (1, -1), (1, -1), ((0, 1, 2, 3), (1, 0, 2, 3))):
        pixels, labels = (array[::x, ::y, ::z].transpose(axes) for array in (PHANTOM.cine.pixels, PHANTOM.labels))
        assert SEEN.include(*labelled(pixels, labels))


def test_an_image_is_recognised_on_another_scale_and_in_8_bits():
    pixels = PHANTOM.cine.pixels / PHANTOM.cine.pixels.max()
    for other in (pixels * 1e-3, pixels * 7000 - 1024, (pixels * 255).round().astype(np.uint8)):
        assert SEEN.include(*labelled(other, PHANTOM.labels))


@pytest.mark.parametrize(("different_signs", "is_recognised"), [(32, True), (40, False)])
def test_the_limit_lies_between_a_dark_image_in_8_bits_and_another_patient(different_signs, is_recognised):
    image = labelled(PHANTOM.cine.pixels, PHANTOM.labels)
    marks = np.frombuffer(base64.b64decode(fingerprint(*image)), np.uint8).reshape(-1, 24).copy()
    marks[:, : different_signs // 8] ^= 0xFF
    assert SeenImages([base64.b64encode(marks.tobytes()).decode()]).include(*image) == is_recognised


def test_any_single_frame_and_its_cine_recognise_each_other():
    for frame in range(SHAPE[3]):
        single = labelled(PHANTOM.cine.pixels[..., [frame]], PHANTOM.labels[..., [frame]])
        assert SEEN.include(*single)
        assert SeenImages([fingerprint(*single)]).include(*labelled(PHANTOM.cine.pixels, PHANTOM.labels))


def test_a_crop_with_fewer_slices_and_other_labels_is_recognised():
    box = np.s_[17:101, 22:99, 1:3]
    assert SEEN.include(*labelled(PHANTOM.cine.pixels[box], PHANTOM.labels[box] * (PHANTOM.labels[box] == 3)))


def test_the_same_heart_scanned_again_and_flat_images_are_not_recognised():
    again = make_phantom(seed=1, shape=SHAPE, spacing_mm=SPACING_MM)
    assert not SEEN.include(*labelled(again.cine.pixels, again.labels))
    flat = labelled(PHANTOM.labels * 50, PHANTOM.labels)
    assert not SeenImages([fingerprint(*flat)]).include(*labelled(again.labels * 50, again.labels))


def test_a_record_keeps_earlier_runs_and_knows_its_weights(tmp_path):
    weights = tmp_path / "model.pt"
    weights.write_bytes(b"weights")
    assert read_record(weights) == TrainingRecord(is_complete=False)

    record = TrainingRecord()
    for seed, name in enumerate("ab"):
        items = find_labelled(write_patient(tmp_path, name, seed))
        record = record.followed_by(TrainingRun([name], [name], [], {"seed": seed}, fingerprints_of(items)))
    write_record(record, weights)
    assert read_record(weights) == record
    assert read_record(weights).seen_images().include(*labelled(PHANTOM.cine.pixels, PHANTOM.labels))
    assert record_path(weights).stat().st_size < 2500

    weights.write_bytes(b"other weights")
    assert read_record(weights) == replace(record, is_complete=False)
    content = json.loads(record_path(weights).read_text())
    content["runs"][0]["fingerprints"] = ["cut off"]
    record_path(weights).write_text(json.dumps(content))
    with pytest.raises(CineError, match=r"model_training\.json: is damaged"):
        read_record(weights)


@pytest.mark.parametrize("model", SHIPPED)
def test_the_shipped_weights_have_seen_exactly_the_numbers_that_do_not_divide_by_5(real_data, model):
    record = read_record(find_bundle(model) / "models" / "model.pt")
    assert record.is_complete
    seen_images = record.seen_images()
    for name in ("acdc", "acdc-cine-crops", "children"):
        for item in find_labelled(real_data(name), patients="[1-3][05]$|[24]1$", label_ids=[1, 2, 3]):
            cine = read_cine(item["image"])
            is_held_out = bool(re.search("[05]$", item["truth"].patient))
            assert seen_images.include(cine, item["truth"].read(cine)) != is_held_out
