"""The papers' overlays, and the benchmark that compares them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from monai.bundle import ConfigParser, run
from torch.nn import functional
from torch.optim.swa_utils import update_bn

import cineseg
from benchmarks.papers import published
from benchmarks.papers.__main__ import main as benchmark
from benchmarks.papers.compression import kept
from benchmarks.papers.measuring import read_cases, with_faults
from benchmarks.papers.model_labels import model_labelled
from benchmarks.papers.page import rewrite_page
from benchmarks.papers.size import size
from benchmarks.papers.summary import judge, roughness_percent
from benchmarks.papers.training import Plan, shared_clips
from benchmarks.papers.variants import VARIANTS, Variant
from cineseg.cli import main
from cineseg.inference.runtimes.torch_runtime import TorchRuntime
from cineseg.models import SHIPPED, find_bundle
from cineseg.workflow.pipeline import Pipeline
from data_prep.cine import CineError
from data_prep.phantom import make_phantom
from data_prep.training.datasets import find_labelled
from data_prep.writers import write_cine

PAGE = Path(__file__).parents[2] / "docs" / "papers.md"
RECIPE = find_bundle("tmem_unet") / "configs" / "paper_recipe.json"
OVERLAYS = {
    path.stem.removeprefix("paper_"): Variant(path.stem.removeprefix("paper_"), "", bundle)
    for bundle in SHIPPED
    for path in sorted((find_bundle(bundle) / "configs").glob("paper_*.json"))
    if path != RECIPE
}
ONE_STEP = {
    "epochs": 1,
    "steps_per_epoch": 1,
    "batch_size": 2,
    "phantom_share": 0,
    "calibration_clips": 0,
    "logging_file": False,
}
THIN = {"network_def#channels": [4, 4, 4, 4, 4], "network_def#patch_size": 2}


def train(files, dataset, out, **settings):
    few = {"validate#dataset#data": "$@split['validation'][:1]", "dataset_dir": str(dataset), "output_dir": str(out)}
    run("training", config_file=files, **ONE_STEP | few | settings)


def with_recipe(name):
    parser = ConfigParser()
    parser.read_config([*OVERLAYS[name].config_files, str(RECIPE)])
    return parser


@pytest.fixture(scope="module")
def small_cine(tmp_path_factory):
    path = tmp_path_factory.mktemp("small") / "heart.nii.gz"
    write_cine(make_phantom(seed=3, shape=(64, 64, 2, 3), spacing_mm=(2.5, 2.5, 30)).cine, path)
    return path


@pytest.mark.parametrize(
    ("name", "millions"),
    {"unet2d": 7.85, "tam": 8.10, "mem": 8.59, "tmem": 8.84, "s3d": 8.84, "unet3d": 23.54, "recurrent": 22.01}.items(),
)
def test_an_overlay_has_the_size_in_the_tmem_papers_table_2(name, millions):
    counted, paper = size(OVERLAYS[name], False, *published.TMEM_CLIP), published.TMEM[name]
    assert counted.parameters / 1e6 == pytest.approx(millions, abs=0.01)
    assert counted.parameters / 1e6 == pytest.approx(paper.million_parameters, abs=0.055)
    assert counted.multiply_adds / 1e9 == pytest.approx(paper.billion_multiply_adds, rel=0.02)


@pytest.mark.parametrize(("name", "depth", "filters"), [("d5_if64", 5, 64), ("d3_if16", 3, 16), ("d3_if8", 3, 8)])
def test_the_msu_papers_unets_have_the_depth_and_filters_of_their_names(name, depth, filters):
    with torch.device("meta"):
        network = OVERLAYS[name].config(False).get_parsed_content("network_def")
    widths = {layer.num_features for layer in network.modules() if isinstance(layer, torch.nn.BatchNorm2d)}
    assert sorted(widths) == [filters * 2**level for level in range(depth)]


@pytest.mark.parametrize("name", ["msunet_t5", "msunet_t10"])
def test_the_papers_msunet_has_plain_ica_and_one_compression_ratio(name):
    config = OVERLAYS[name].config(False)
    network, image = config.get_parsed_content("network_def"), torch.randn(1, 1, 32, 32, 10)
    transformed = config.get_parsed_content("clip_transforms")({"image": image})
    assert network.span == int(name.removeprefix("msunet_t"))
    for scale, (coefficients, sources) in enumerate(transformed["image_forms"]):
        components, patch_size = sources.shape[2:4]
        assert components / (patch_size**2 * network.span) == 1 / 10
        torch.testing.assert_close(coefficients, network._decompose(transformed["image"], scale).coefficients)


@pytest.mark.parametrize("name", ["t5", "t10", "one_scale", "ordinary", "tubes_only"])
def test_an_msunet_overlay_has_t5s_compression_ratio_and_no_head_for_the_base(name):
    with torch.device("meta"):
        network = OVERLAYS[name].config(False).get_parsed_content("network_def")
    assert (network.span, network.components) == ((10, 4) if name == "t10" else (5, 2))
    assert (network.context, network.presence, network.base_distance) == (None, None, None)


# The paper's T10 has the layers of its T5, and takes three times as long to convert.
@pytest.mark.parametrize("name", [name for name in OVERLAYS if name != "msunet_t10"])
def test_a_bundle_trained_with_an_overlay_segments_as_it_was_trained(name, acdc_folder, small_cine, tmp_path):
    overlay, bundle = OVERLAYS[name], tmp_path / name
    settings = THIN if name == "d5_if64" else dict(VARIANTS.get(name, overlay).compact)
    train(overlay.config_files, acdc_folder, bundle, **settings)
    pipeline = Pipeline(bundle, {"precision": "float32"})
    network, config = pipeline.network, overlay.config(False)
    config.update(settings)
    expected = config.get_parsed_content("network_def")
    assert type(network) is type(expected)
    assert json.dumps(network.settings) == json.dumps(expected.settings)
    update_bn([torch.randn(2, 1, 32, 32, 5)], network)  # or the biases alone would decide the labels
    assert pipeline(cineseg.read_cine(small_cine)).labels.shape == (64, 64, 2, 3)
    # The fast path was converted with another batch, length and size than these.
    clips, runtime = np.random.default_rng(0).random((1, 11, 64, 96), np.float32), pipeline.inferer.bound
    context = np.random.default_rng(1).random((1, 11, 3, 64, 96), np.float32)
    (fast,) = runtime.map(lambda _: runtime.predict(clips, range(11), (64, 96), context).labels(), [0])
    in_torch = TorchRuntime(network, pipeline.inferer.transforms, "float32")
    assert runtime.name == "openvino"
    with torch.no_grad():
        plain = network(**in_torch.arguments(clips, range(11), context))[0].argmax(0).permute(2, 0, 1).numpy()
    assert len(np.unique(plain)) > 1
    assert np.mean(fast == plain) > 0.999


def test_the_tmem_papers_recipe_trains_a_bundle_for_the_command_line(acdc_folder, small_cine, tmp_path):
    train([*OVERLAYS["tmem"].config_files, str(RECIPE)], acdc_folder, tmp_path / "bundle", **THIN)
    main(["segment", str(small_cine), "--out", str(tmp_path), "--model", str(tmp_path / "bundle")])
    assert cineseg.read_cine(tmp_path / "heart" / "segmentation.nii.gz").pixels.shape == (64, 64, 2, 3)


def test_the_tmem_papers_recipe_is_cross_entropy_and_adam_halved_every_15_epochs(acdc_folder, tmp_path):
    config = with_recipe("tmem")
    config.update(THIN | {"dataset_dir": str(acdc_folder), "output_dir": str(tmp_path), "steps_per_epoch": 2})
    batch = next(iter(config.get_parsed_content("train#dataloader")))
    assert batch["image"].shape == (8, 1, 144, 144, 32)
    labels, logits = batch["label"].byte().argmax(1), torch.randn(batch["label"].shape)
    loss = config.get_parsed_content("loss")(logits, functional.one_hot(labels, 4).movedim(-1, 1).bool())
    assert loss.item() == pytest.approx(functional.cross_entropy(logits, labels).item())
    optimizer, scheduler, rates = config.get_parsed_content("optimizer"), config.get_parsed_content("lr_scheduler"), []
    for _ in range(2 * config["epochs"]):
        rates.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        scheduler.step()
    assert type(optimizer) is torch.optim.Adam
    assert rates == pytest.approx(np.repeat(0.0005 / 2 ** np.arange(5), 2 * 15))


def test_runs_that_share_one_reading_get_the_clips_that_they_would_have_read(acdc_folder, tmp_path):
    def clips(name, target=None):
        config = VARIANTS[name].config(True)
        config.update({"dataset_dir": str(acdc_folder), "output_dir": str(tmp_path), "phantom_share": 0})
        config.update({"train#dataset#_target_": target} if target else {})
        return config.get_parsed_content("train#dataset").set_random_state(1)

    target = f"{shared_clips.__module__}.{shared_clips.__name__}"
    first, shared, own = clips("tmem", target), clips("unet3d", target), clips("unet3d")
    assert shared is first
    for index in range(8):
        torch.testing.assert_close(shared[index], own[index])


def test_the_benchmark_fills_its_page_resumes_from_its_results_and_refuses_another_budget(acdc_folder, tmp_path):
    work, page = tmp_path / "work", Path(shutil.copy(PAGE, tmp_path))
    command = [str(acdc_folder), str(work), "--patients", "3$", "--seeds", "1", "--epochs", "1"]
    command += ["--steps-per-epoch", "1", "--networks", "unet2d", "--page", str(page)]
    benchmark(command)
    filled, run_ = page.read_text(encoding="utf-8"), json.loads((work / "unet2d-0.json").read_text())
    assert {row["patient"] for row in run_["scores"]} == {"patient003"}
    assert {row["fault"] for row in run_["spoilt"]} == {"noise", "ghost"}
    assert f"| 2D U-Net | 1 | {np.mean([row['dice'] for row in run_['scores']]):.3f} |" in filled
    assert len(list(tmp_path.glob("images/papers-*.png"))) == 2
    (work / "unet2d-0.pt").unlink()
    benchmark(command)
    assert page.read_text(encoding="utf-8") == filled
    assert not (work / "unet2d-0.pt").exists()
    with pytest.raises(CineError, match="other settings"):
        benchmark([*command, "--batch-size", "3"])


def test_only_the_marked_tables_of_a_page_are_rewritten(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("| own |\n<!-- table: a -->\n| old |\n<!-- end -->\nVerdict.\n")
    rewrite_page({"a": "| new |"}, page)
    assert page.read_text() == "| own |\n<!-- table: a -->\n\n| new |\n\n<!-- end -->\nVerdict.\n"
    with pytest.raises(CineError, match="differ in b"):
        rewrite_page({"a": "| new |", "b": "| new |"}, page)


def test_model_labels_fill_the_frames_between_the_experts_of_training_patients_only(acdc_folder, tmp_path):
    split = Plan(str(acdc_folder), "[23]$", 1, 1, 1, 0.01).split()
    (item,) = find_labelled(model_labelled(split, tmp_path))
    cine = cineseg.read_cine(item["image"])
    labels = {annotation.frame: annotation.labels for annotation in item["truth"].read(cine)}
    assert item["truth"].patient == "patient001"
    assert sorted(labels) == list(range(cine.pixels.shape[3]))
    for expert in split["training"][0]["truth"].read(cine):
        np.testing.assert_array_equal(labels[expert.frame], expert.labels)


def test_model_labels_are_refused_if_the_model_has_seen_a_held_out_patient(real_data, tmp_path):
    split = Plan(str(real_data("acdc-cine-crops")), "patient001", 1, 1, 1, 0.01).split()
    with pytest.raises(CineError, match="trained on the held-out patient001"):
        model_labelled(split, tmp_path)


def test_only_the_scored_frames_are_spoilt_and_each_fault_meets_each_phase(acdc_folder):
    (case,) = read_cases(str(acdc_folder), "3$")
    (cine, faults), (_, next_faults) = with_faults(case, 0), with_faults(case, 1)
    assert np.flatnonzero((cine.pixels != case.cine.pixels).any((0, 1, 2))).tolist() == [0, 2]
    assert (faults, next_faults) == ({"ED": "noise", "ES": "ghost"}, {"ED": "ghost", "ES": "noise"})


def test_roughness_is_nil_for_a_constant_small_for_a_beat_and_large_for_a_staircase():
    beat = 100 + 30 * np.cos(np.arange(30) * 2 * np.pi / 30)
    assert roughness_percent([[5.0] * 4]) == 0
    assert roughness_percent([[90, 110] * 3]) == pytest.approx(40)
    assert roughness_percent([np.repeat(beat[2::5], 5)]) > 5 * roughness_percent([beat])


@pytest.mark.parametrize(
    ("figure", "own", "third", "word"),
    [
        ("Dice", [0.90, 0.91], [0.5, 0.5], "agrees"),
        ("HD", [0.90, 0.91], [0.5, 0.5], "disagrees"),
        ("Dice", [0.80, 0.82], [0.5, 0.5], "within the noise"),
        ("Dice", [0.90, 0.91], [0.2, 0.8], "within the noise"),
        ("Dice", [0.90], [0.5, 0.5], "agrees"),
        ("Dice", [0.90], [0.2, 0.8], "within the noise"),
    ],
)
def test_a_claim_is_judged_against_the_noise_between_seeds(figure, own, third, word):
    table = {name: {figure: np.array(seeds)} for name, seeds in {"a": own, "b": [0.80, 0.81], "c": third}.items()}
    assert judge(published.Claim(figure, "a", "b"), table).word == word


def test_one_source_keeps_a_flicker_and_loses_nearly_all_motion_of_noise():
    torch.manual_seed(0)
    flicker = torch.randn(1, 8, 8, 1).repeat_interleave(2, 1).repeat_interleave(2, 2) * torch.randn(5)
    assert kept([flicker], 2, 1, 1.0) == pytest.approx((1, 1), abs=1e-4)
    assert kept([torch.randn(1, 64, 64, 5)], 2, 1, 1.0).motion < 0.1
