"""Names in older bundles' configs, and today's. Loading a bundle and `cineseg upgrade` both use this one table."""

import re
from typing import Any


def _moved(old_module: str, new_package: str, *names: str) -> dict[str, str]:
    return {f"{old_module}.{name}": f"{new_package}.{name}" for name in names}


# Each value is a name of today: when that is renamed in turn, change it here too.
RENAMED_TARGETS = {
    # MONAI's own evaluator stops at the first bad file. A config that wants it can name it in full.
    "SupervisedEvaluator": "cineseg.workflow.CineEvaluator",
    **_moved(
        "cineseg.workflow.bundle",
        "cineseg.workflow",
        *("check_settings", "require_dataset_dir", "running_bundle", "shorten_errors"),
    ),
    **_moved("cineseg.workflow.evaluation", "cineseg.workflow", "SegmentationSaver", "list_studies", "prepare_cine"),
    **_moved("cineseg.workflow.inferer", "cineseg.workflow", "CineInferer"),
    **_moved("cineseg.workflow.loss", "cineseg.workflow", "PartialDiceCELoss"),
    **_moved("cineseg.workflow.optimiser", "cineseg.workflow", "Muon"),
    **_moved("cineseg.workflow.pipeline", "cineseg.workflow", "Pipeline"),
    **_moved("cineseg.workflow.precision", "cineseg.workflow", "default_device", "join_process_group"),
    **_moved("cineseg.workflow.scoring", "cineseg.workflow", "MeanDice"),
    **_moved("cineseg.workflow.stream", "cineseg.workflow", "Stream"),
    **_moved("cineseg.workflow.trained_bundle", "cineseg.workflow", "TrainedBundleWriter", "check_output_dir"),
    **_moved(
        "cineseg.workflow.training",
        "cineseg.workflow",
        *("BeforeAndAfter", "ClipInferer", "PrepareClips", "Progress", "SeedEachEpoch"),
    ),
    **_moved("data_prep.augmentation", "data_prep", "RandAppearanced", "RandNoiseOnlyd", "RandViewd", "ToClipd"),
    **_moved("data_prep.cleanup", "cineseg.workflow", "CleanLabelsd"),
    **_moved("data_prep.clips", "data_prep", "TrainingClips"),
    **_moved("data_prep.datasets", "data_prep", "check_labelled", "find_labelled", "split_by_patient"),
    **_moved("data_prep.transforms", "data_prep", "LoadCined", "StandardiseFramesd"),
    **_moved("custom_networks.attention_unet", "custom_networks", "AttentionUNet"),
    **_moved("custom_networks.ica_transform", "custom_networks", "FastICA", "FastICAd"),
    **_moved("custom_networks.ordinary_msunet", "custom_networks", "OrdinaryMSUNet"),
    **_moved("custom_networks.recurrent_unet", "custom_networks", "RecurrentUNet"),
    **_moved("custom_networks.s3d_unet", "custom_networks", "S3DUNet"),
    **_moved("custom_networks.temporal", "custom_networks", "MEM", "TAM", "TMEM"),
    **_moved("custom_networks.tubes_only_msunet", "custom_networks", "TubesOnlyMSUNet"),
    **_moved("custom_networks.unet2d", "custom_networks", "UNet2D"),
    **_moved("custom_networks.unet3d", "custom_networks", "UNet3D"),
}
# An argument of `CleanLabelsd`. No rule erases the RV any more, which is what `true` asked for.
REMOVED_ARGUMENT = "rv_above_base"

# In JSON or YAML. A name without a dot is renamed only here, where it cannot be anything else.
TARGET = re.compile(r"""(?P<key>_target_["']?\s*:\s*["']?)(?P<name>[\w.]+)""")
DOTTED_NAME = re.compile(r"(?<![\w./])\w+(?:\.\w+)+")
FROM_IMPORT = re.compile(r"from\s+(?P<module>[\w.]+)\s+import\s+(?P<name>\w+)(?P<alias>\s+as\s+\w+)?")
REMOVED_ENTRY = re.compile(
    rf'"{REMOVED_ARGUMENT}"\s*:\s*\w+\s*,\s*'  # in JSON, with the comma after it
    rf'|,\s*"{REMOVED_ARGUMENT}"\s*:\s*\w+(?=\s*}})'  # or as the last entry, with the comma before it
    rf"|(?m:^[ \t]*{REMOVED_ARGUMENT}:.*\n?)"  # in YAML
)
IMPORT = re.compile(r"(?<=\$import )[\w.]+")


def rename_in_text(text: str) -> str:
    """A config file's text, or one value of it, with today's names. All else stays as it is, layout included."""
    text = TARGET.sub(lambda match: match["key"] + _current(match["name"]), text)
    text = REMOVED_ENTRY.sub("", text)
    text = FROM_IMPORT.sub(_current_from_import, text)
    text = IMPORT.sub(lambda match: _current_module(match[0]), text)
    return DOTTED_NAME.sub(lambda match: _current(match[0]), text)


def rename_in_config(config: Any) -> Any:
    """A config that is already in memory, with today's names."""
    if isinstance(config, dict):
        renamed = {key: rename_in_config(value) for key, value in config.items() if key != REMOVED_ARGUMENT}
        if isinstance(config.get("_target_"), str):
            renamed["_target_"] = _current(renamed["_target_"])
        return renamed
    if isinstance(config, list):
        return [rename_in_config(item) for item in config]
    return rename_in_text(config) if isinstance(config, str) else config


def _current(name: str) -> str:
    return RENAMED_TARGETS.get(name, name)


def _current_from_import(statement: re.Match[str]) -> str:
    target = RENAMED_TARGETS.get(f"{statement['module']}.{statement['name']}")
    if target is None:
        return statement[0]
    package, _, name = target.rpartition(".")
    kept_name = "" if name == statement["name"] else f" as {statement['name']}"
    return f"from {package} import {name}{statement['alias'] or kept_name}"


def _current_module(module: str) -> str:
    """The package that now gives a module's names."""
    for old, new in RENAMED_TARGETS.items():
        if old.rpartition(".")[0] == module:
            return new.rpartition(".")[0]
    return module
