"""Thin adapters to MONAI and Ignite.

Configs name what is listed here, as `cineseg.workflow.CineInferer`. Users' bundles keep these names for good, so none
may be renamed or removed. Each loads on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "evaluation": ["SegmentationSaver", "list_studies", "prepare_cine"],
        "inferer": ["CineInferer", "Stream"],
        "pipeline": ["Pipeline"],
        "postprocessing": ["CleanLabelsd"],
        "scoring.overlap": ["MeanDice"],
        "settings": ["check_settings", "require_dataset_dir", "running_bundle", "shorten_errors"],
        "devices": ["default_device", "join_process_group"],
        "training.batches": ["ClipInferer", "PrepareClips"],
        "training.handlers": ["BeforeAndAfter", "Progress", "SeedEachEpoch"],
        "training.loss": ["PartialDiceCELoss"],
        "training.optimiser": ["Muon"],
        "training.trained_bundle": ["TrainedBundleWriter", "check_output_dir"],
    },
)
