"""TMEM U-Net: a 2D U-Net whose encoder exchanges features between neighbouring frames."""

from collections.abc import Sequence
from functools import partial

from custom_networks.blocks.backbone import PAPER_CHANNELS
from custom_networks.blocks.settings import constructor_settings
from custom_networks.blocks.temporal import TMEM
from custom_networks.blocks.temporal_unet import TemporalUNet


class TMEMUNet(TemporalUNet):
    """Wu et al., "Cardiac MR Image Sequence Segmentation with Temporal Motion Encoding", ECCV Workshops 2020.

    The defaults are the paper's.

    Args:
        channels: width of each level; the last is the bottleneck.
        temporal_levels: the levels above the bottleneck, from 0, that end in a `TMEM`.
        tam, mem: switch either half of the modules off, for the paper's ablations.
        temporal_padding: "zeros" or "replicate"; see `custom_networks.blocks.temporal`.
        patch_size: the network runs on patches of this many pixels a side, folded into channels.
    """

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 4,
        channels: Sequence[int] = PAPER_CHANNELS,
        temporal_levels: Sequence[int] = (2, 3),
        tam: bool = True,
        mem: bool = True,
        temporal_padding: str = "zeros",
        patch_size: int = 1,
    ) -> None:
        temporal = partial(TMEM, tam=tam, mem=mem, padding=temporal_padding)
        super().__init__(in_channels, out_channels, channels, patch_size, temporal_levels, temporal)
        self.settings = constructor_settings(TMEMUNet, locals())
