from cineseg.review.actions import Edit
from cineseg.review.open_study import OpenStudy
from cineseg.review.publisher import Publisher
from cineseg.review.worklist import Worklist
from tests.format_1.unpack import unpack
from tests.stand_in import table


def test_a_folder_of_the_first_release_opens_and_is_approved_with_its_figures(tmp_path):
    out = unpack(tmp_path, moved=False) / "results"
    before, worklist = table(out), Worklist(out)
    assert set(worklist.to_read()) == set(before) - {"expert_gt"}  # whose folder holds no labels
    with Publisher(out, worklist.unfinished()) as publisher:
        for name in ("in_place", "options", "exam"):
            study = OpenStudy(worklist.folder_of(name), publisher)
            study.edit(Edit(revision=study.describe()["revision"], action={"kind": "approved", "reader": "Dr Who"}))
    for name in ("in_place", "options", "exam"):
        assert (table(out)[name]["review_state"], table(out)[name]["lv_edv_ml"]) == (
            "approved",
            before[name]["lv_edv_ml"],
        )
