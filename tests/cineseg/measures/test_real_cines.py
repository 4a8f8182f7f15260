"""The shipped networks and the measures together, on scanners' files."""

import pytest

import cineseg


@pytest.fixture(scope="module", params=["msunet", "tmem_unet"])
def measured(request):
    segmenter = cineseg.Segmenter(request.param)
    return lambda cine: cineseg.measure(segmenter.segment(cine))


def test_ed_and_es_are_within_a_frame_of_the_experts(script, measured, real_data):
    cases = sorted(real_data("sunnybrook").iterdir())
    assert len(cases) == 2
    for case in cases:
        measures = measured(cine := cineseg.read_cine(case / "dicom"))
        ed, es = script["contoured_frames"](case, cine)
        assert {(measures.ed_frame - ed) % 20, (measures.es_frame - es) % 20} <= {19, 0, 1}
        assert len(measures.wall.segments) == 16


def test_only_a_gated_short_axis_cine_gives_an_ejection_fraction(script, measured, real_data):
    exam = real_data("siemens-exam")
    assert measured(cineseg.read_cine(exam)).lv.ef_percent > 0
    fractions = {name: measured(cine).lv.ef_percent for name, cine in script["non_cines"](exam.parent)}
    assert fractions == dict.fromkeys(fractions)
    assert len(fractions) == 12
