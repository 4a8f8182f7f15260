import json

import pytest

from cineseg.cli import main
from cineseg.export import zoo
from cineseg.export.zoo import export_bundle
from cineseg.models import find_bundle
from cineseg.workflow.scoring.overlap import summarise
from data_prep.cine import CineError
from tests.datasets import write_patient

UNMARKED_SHIPPED_CARD = "| Data | 80 ACDC patients |\n| Performance | See `docs/results.md` in cineseg |\n"


@pytest.fixture
def export(mine, tmp_path, monkeypatch):
    """Exports the user's bundle without converting its network, and gives the result's documents and metadata."""
    for writer in ("write_torchscript", "write_onnx"):
        monkeypatch.setattr(zoo, writer, lambda *_: None)

    def run(scores=None):
        folder = export_bundle(mine.folder, tmp_path / "out", scores).folder
        documents = {path.name: path.read_text() for path in folder.glob("docs/*.md")}
        return documents, json.loads((folder / "configs/metadata.json").read_text())

    return run


def test_a_shipped_models_card_has_its_figures_data_limits_and_terms(exported):
    facts = json.loads((find_bundle(exported.folder.name) / "configs/metadata.json").read_text())
    card = (exported.folder / "docs/README.md").read_text()
    assert f"| Mean Dice | {facts['eval_metrics']['mean_dice']:.3f} |" in card
    for part in (facts["training_data"], facts["eval_data"], "## Limits", "non-commercial", "not a medical device"):
        assert part in card


@pytest.mark.parametrize("card", [None, UNMARKED_SHIPPED_CARD])
def test_other_weights_in_a_shipped_bundle_claim_nothing_of_it(card, mine, export):
    mine.scale_weights(1.001)
    if card:
        (mine.folder / "docs/README.md").write_text(card)
    documents, metadata = export()
    assert list(documents) == ["README.md"]
    assert "Not measured" in documents["README.md"]
    for claim in ("Dice", "eval_", "ACDC patients", "Sunnybrook", "cineseg contributors"):
        assert claim not in documents["README.md"] + json.dumps(metadata)


def test_an_edited_pipeline_keeps_the_training_data_but_not_the_figures(mine, export):
    mine.edit("inference.json", spacing_mm=2.5)
    documents, metadata = export()
    assert "eval_metrics" not in metadata
    assert metadata["training_data"] in documents["README.md"]
    assert "a crop at 2.5 mm" in documents["README.md"]


def test_the_users_own_scores_facts_and_card_are_given(mine, export, tmp_path):
    mine.scale_weights(1.001)
    mine.edit("metadata.json", authors="Our lab", data_source="12 volunteers at 3 T")
    (mine.folder / "docs/README.md").write_text("Poor on stress cines.")
    row = {"patient": "a", "phase": "ED", "structure": "lv", "dice": 0.6543, "jaccard": 0.5, "hausdorff_mm": 7}
    write_patient(tmp_path / "data", "patient001", seed=30)
    scores = tmp_path / "scores"
    assert (
        main(["evaluate", str(mine.folder), str(tmp_path / "data"), "--out", str(scores), "--set=runtime=torch"]) == 0
    )
    summary = json.loads((scores / "summary.json").read_text()) | summarise([row | {"hd95_mm": 3}])
    for other, cause in (
        ({"weights_sha256": "0" * 64}, "this model's weights"),
        ({"definition_sha256": "0" * 64}, "present inference.json"),
        ({"seen_patients_scored": ["a"]}, "was trained on"),
    ):
        (scores / "summary.json").write_text(json.dumps(summary | other))
        with pytest.raises(CineError, match=cause):
            export(scores=scores)
    (scores / "summary.json").write_text(json.dumps(summary))
    documents, metadata = export(scores=scores)
    assert "not known whether training saw" in documents["README.md"]  # the weights have changed since the record
    for part in ("| LV Dice | 0.654 |", "| HD95, mm | 3.0 |", "Our lab", "12 volunteers", "(author_notes.md)"):
        assert part in documents["README.md"]
    ef = json.loads((scores / "agreement.json").read_text())["lv_ef_percent"]
    assert f"| LV EF, % | 1 | 0 | {ef['bias']:z.1f} | - | - |" in documents["README.md"]
    assert "RV Dice" not in documents["README.md"]
    assert (documents["author_notes.md"], metadata["name"]) == ("Poor on stress cines.", "mine")


def test_scores_of_an_overridden_pipeline_are_refused(mine, export, tmp_path):
    mine.scale_weights(1.001)
    write_patient(tmp_path / "data", "patient001", seed=30)
    command = ["evaluate", str(mine.folder), str(tmp_path / "data"), "--out", str(tmp_path / "scores")]
    assert main([*command, '--set=pipeline#overrides={"runtime": "torch", "spacing_mm": 1.4}']) == 0
    with pytest.raises(CineError, match="present inference"):
        export(scores=tmp_path / "scores")


@pytest.mark.parametrize("summary", [None, "[]", '{"dice": 0.9, "patients": 3}'])
def test_scores_that_evaluation_did_not_write_are_refused(summary, export, tmp_path):
    if summary:
        (tmp_path / "summary.json").write_text(summary)
    with pytest.raises(CineError, match=r"summary\.json"):
        export(scores=tmp_path)
