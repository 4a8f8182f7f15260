import numpy as np
import pytest
from scipy import ndimage

from cineseg.measures import measure
from cineseg.review.actions import Stroke
from cineseg.review.anatomy import mask_of, with_contour
from cineseg.review.redraw import redraw
from cineseg.review.strokes import pushed, redrawn
from cineseg.studies.draft import Draft
from cineseg.studies.state import Marks, Version
from data_prep.end_slices import EndSlices
from data_prep.phantom import make_phantom

PHANTOM = make_phantom(shape=(96, 80, 11, 20), spacing_mm=(1.5, 1.5, 10.0), offset_mm=(15, 0))
IMAGE = PHANTOM.labels[:, :, 4, 0]
CENTRE = np.argwhere(IMAGE == 3).mean(axis=0) + 0.5


def arc(radius, degrees=360):
    angles = np.radians(np.linspace(0, degrees, 90))
    return CENTRE + radius * np.column_stack([np.cos(angles), np.sin(angles)])


def test_a_brush_sweeps_its_true_size_whatever_the_pixels():
    swept = pushed(np.zeros((200, 100), bool), np.array([[50, 50], [150, 50]]), 10, (0.5, 1.0), grows=True)
    assert swept.sum() * 0.5 == pytest.approx(np.pi * 10**2 + 50 * 20, rel=0.02)


def test_a_loop_replaces_a_contour_and_a_line_only_its_part():
    cavity = IMAGE == 3
    assert redrawn(cavity, arc(10)).sum() == pytest.approx(np.pi * 10**2, rel=0.03)
    radius = np.sqrt(cavity.sum() / np.pi)
    trimmed = redrawn(cavity, arc(radius - 3, degrees=90))
    assert cavity.sum() - trimmed.sum() == pytest.approx(np.pi * (radius**2 - (radius - 3) ** 2) / 4, rel=0.25)


@pytest.mark.parametrize("seed", range(5))
def test_the_anatomy_stays_valid_after_any_strokes(seed):
    random, image = np.random.default_rng(seed), IMAGE
    for _ in range(12):
        contour = random.choice(["endocardium", "epicardium", "rv"])
        points, mask = CENTRE + random.uniform(-28, 28, (3, 2)), mask_of(image, contour)
        image = with_contour(image, contour, pushed(mask, points, 4, (1.5, 1.5), grows=random.random() < 0.6))
        cavity, lv = image == 3, image >= 2
        assert lv[ndimage.binary_dilation(cavity)].all()
        for region in (cavity, lv):
            assert ndimage.label(region, np.ones((3, 3)))[1] <= 1
            assert np.array_equal(ndimage.binary_fill_holes(region), region)


def test_the_rv_follows_a_septum_that_is_pushed_in():
    image = with_contour(IMAGE, "epicardium", ndimage.binary_erosion(IMAGE >= 2, iterations=2))
    contact = [(ndimage.binary_dilation(labels == 1) & (labels == 2)).sum() for labels in (IMAGE, image)]
    assert contact[1] > 0.8 * contact[0]


def drawn_on(index, radius, marks):
    version = Version("", "", "", "", {}, marks=marks)
    draft = Draft(PHANTOM.labels, EndSlices.whole(PHANTOM.labels), np.full((2, 11, 20), np.nan), version)
    stroke = Stroke(kind="draw", contour="endocardium", slice=index, frame=0, points=arc(radius).tolist())
    redraw(draft, stroke, measure(PHANTOM), (1.5, 1.5))
    assert draft.drawn == {(index, 0)}
    return draft, np.count_nonzero(PHANTOM.labels == 3, axis=(0, 1)) - np.count_nonzero(draft.labels == 3, axis=(0, 1))


def test_a_redrawn_contour_fades_out_on_both_sides_and_spares_what_a_person_drew():
    _, lost = drawn_on(4, 11, Marks(drawn=((4, 3),)))
    assert not np.delete(lost, 4, axis=0).any()
    assert lost[4, 0] > lost[4, 1] > lost[4, 2] > 0 == lost[4, 3]
    assert lost[4, 0] > lost[4, -1] > lost[4, -2] > lost[4, -3] > 0 == lost[4, -5]
    assert lost[4, -1] == pytest.approx(0.8 * lost[4, 0], rel=0.2)


def test_a_contour_in_an_empty_slice_enters_the_ventricle_gradually():
    draft, lost = drawn_on(0, 10, Marks())
    assert -lost[0, 0] == pytest.approx(np.pi * 10**2, rel=0.03)
    assert [draft.fraction(1, 0, frame) for frame in range(3)] == pytest.approx([1, 0.8, 0.6])
