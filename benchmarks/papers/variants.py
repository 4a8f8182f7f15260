"""The networks under comparison: an overlay each, and the settings that make it compact."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from monai.bundle import ConfigParser

from cineseg.models import find_bundle

# About as many parameters as the shipped MSUNet. The MSUNets and the shallow U-Nets are compact as they are.
NARROW = {"network_def#channels": [16, 32, 48, 48, 64], "network_def#patch_size": 2}
NARROW_AND_SHORT = NARROW | {"network_def#span": 4}
EVERY_FRAME = "_every_frame"


@dataclass(frozen=True)
class Variant:
    """`name` is that of its overlay, and then `EVERY_FRAME` if it trains on model-labelled frames too."""

    name: str
    title: str
    bundle: str
    compact: Mapping[str, Any] = field(default_factory=dict)

    @property
    def on_every_frame(self) -> bool:
        return self.name.endswith(EVERY_FRAME)

    @property
    def config_files(self) -> list[str]:
        overlay = f"paper_{self.name.removesuffix(EVERY_FRAME)}.json"
        return [str(find_bundle(self.bundle) / "configs" / file) for file in ("train.json", overlay)]

    def config(self, compact: bool) -> ConfigParser:
        parser = ConfigParser()
        parser.read_config(self.config_files)
        parser.update(dict(self.compact) if compact else {})
        return parser


def _on_every_frame(variant: Variant) -> Variant:
    return replace(variant, name=f"{variant.name}{EVERY_FRAME}")


UNET_2D = Variant("unet2d", "2D U-Net", "tmem_unet", NARROW)
TAM = Variant("tam", "TAM only", "tmem_unet", NARROW)
MEM = Variant("mem", "MEM only", "tmem_unet", NARROW)
TMEM = Variant("tmem", "TMEM", "tmem_unet", NARROW)
# The papers' main claims rest on these, so they run first and with more seeds.
MAIN = (
    UNET_2D,
    Variant("msunet_t5", "Paper's MSUNet T5", "msunet"),
    Variant("msunet_t10", "Paper's MSUNet T10", "msunet"),
    Variant("t5", "Our MSUNet T5", "msunet"),
    TMEM,
    _on_every_frame(UNET_2D),
    _on_every_frame(TMEM),
)
OTHERS = (
    Variant("t10", "Our MSUNet T10", "msunet"),
    TAM,
    MEM,
    _on_every_frame(TAM),
    _on_every_frame(MEM),
    Variant("ordinary", "Our T5, no statistical path", "msunet"),
    Variant("tubes_only", "Our T5, tubes only", "msunet"),
    Variant("d3_if8", "U-Net D3+IF8", "tmem_unet"),
    Variant("d3_if16", "U-Net D3+IF16", "tmem_unet"),
    Variant("s3d", "S3D U-Net", "tmem_unet", NARROW),
    Variant("attention", "Attention U-Net", "tmem_unet", NARROW),
    Variant("recurrent", "Recurrent U-Net", "tmem_unet", NARROW_AND_SHORT),
    Variant("one_scale", "Our T5, one scale", "msunet"),
    Variant("unet3d", "3D U-Net", "tmem_unet", NARROW_AND_SHORT),
)
TOO_LARGE_TO_TRAIN = Variant("d5_if64", "U-Net D5+IF64", "tmem_unet")
VARIANTS = {variant.name: variant for variant in MAIN + OTHERS}
