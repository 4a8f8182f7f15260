import re
from importlib import import_module

import pytest

from cineseg.models import SHIPPED_FOLDER
from cineseg.workflow.renamed import DOTTED_NAME, RENAMED_TARGETS, rename_in_config, rename_in_text

PUBLIC_PACKAGES = ("cineseg.workflow", "custom_networks", "data_prep")
CONFIGS = sorted(path for path in SHIPPED_FOLDER.glob("*/configs/*.json") if path.name != "metadata.json")


def is_a_reexport_that_resolves(target):
    package, _, name = target.rpartition(".")
    if package not in PUBLIC_PACKAGES:
        return False
    return name in import_module(package).__all__ and callable(getattr(import_module(package), name))


def test_shipped_configs_name_only_short_reexports_that_resolve():
    names = {name for config in CONFIGS for name in DOTTED_NAME.findall(config.read_text())}
    ours = {name for name in names if re.match(r"(cineseg|custom_networks|data_prep)\.", name)}
    assert "cineseg.workflow.CineInferer" in ours
    assert [name for name in ours if not is_a_reexport_that_resolves(name)] == []


def test_each_old_name_leads_to_a_reexport_in_one_step():
    assert [name for name in RENAMED_TARGETS.values() if not is_a_reexport_that_resolves(name)] == []
    assert not RENAMED_TARGETS.keys() & RENAMED_TARGETS.values()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("$cineseg.workflow.precision.default_device()", "$cineseg.workflow.default_device()"),
        ("$import data_prep.cleanup", "$import cineseg.workflow"),
        ("$from data_prep.cleanup import CleanLabelsd", "$from cineseg.workflow import CleanLabelsd"),
        ("$from data_prep.clips import TrainingClips as Clips", "$from data_prep import TrainingClips as Clips"),
        ('{"_target_":"SupervisedEvaluator"}', '{"_target_":"cineseg.workflow.CineEvaluator"}'),
    ],
)
def test_expressions_are_renamed_too(old, new):
    assert rename_in_text(old) == new
    assert rename_in_config({"steps": [old, 3]}) == {"steps": [new, 3]}


@pytest.mark.parametrize(
    "text",
    [
        '"_target_": "scripts.data_prep.cleanup.CleanLabelsd"',
        '"_target_": "data_prep.cleanup.CleanLabelsd2"',
        '"_target_": "monai.engines.SupervisedEvaluator"',
        "$from monai.engines import SupervisedEvaluator",
    ],
)
def test_other_names_stay(text):
    assert rename_in_text(text) == text
