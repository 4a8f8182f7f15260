"""Cines, their files, and what training makes of them.

Configs name what is listed here, as `data_prep.LoadCined`. Users' bundles keep these names for good, so none may be
renamed or removed. Each loads on first use, because reading a file must not wait for torch.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "training.augmentation.appearance": [
            "RandAppearanced",
            "RandContrastCurved",
            "RandGammad",
            "RandLowResolutiond",
            "RandNoised",
            "RandSaturationd",
            "RandShadingd",
            "RandSharpnessd",
        ],
        "training.augmentation.faults": ["RandBrightSpotd", "RandDropContextd", "RandNoiseOnlyd", "RandSpoiltFramed"],
        "training.augmentation.to_clip": ["ToClipd"],
        "training.augmentation.view": ["RandViewd"],
        "training.clips": ["TrainingClips"],
        "training.datasets": ["check_labelled", "find_labelled", "split_by_patient"],
        "transforms": ["LoadCined", "StandardiseFramesd"],
    },
)
