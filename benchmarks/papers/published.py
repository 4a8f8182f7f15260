"""What the two papers report, under the names of our variants."""

from typing import NamedTuple


class TMEMRow(NamedTuple):
    """From Tables 1 and 2 of Wu et al. Dice and HD are of the myocardium, on their data sets DYS and CAP."""

    dice: tuple[float, float]
    hd_pixels: tuple[float, float]
    million_parameters: float
    billion_multiply_adds: int


class MSURow(NamedTuple):
    """From Table 1 of Wang et al.: ACDC, on a GTX 1080. Dice is of RV, myocardium and LV, and then their average."""

    dice: tuple[float, float, float, float]
    frames_per_second: float


class Claim(NamedTuple):
    """A paper finds `better` ahead of `worse` in a figure of `summary.figures`."""

    figure: str
    better: str
    worse: str


TMEM_CLIP = (32, 144)
"""The frames, and the pixels a side, over which Wu et al. count multiply-adds."""

TMEM = {
    "unet2d": TMEMRow((0.7854, 0.7158), (4.6204, 4.4257), 7.9, 143),
    "tam": TMEMRow((0.8101, 0.7653), (3.8381, 4.3039), 8.1, 146),
    "mem": TMEMRow((0.8076, 0.7681), (3.9163, 4.5178), 8.6, 154),
    "tmem": TMEMRow((0.8204, 0.7766), (3.4114, 3.8977), 8.8, 158),
    "s3d": TMEMRow((0.7912, 0.7191), (5.1291, 5.3890), 8.8, 159),
    "unet3d": TMEMRow((0.7566, 0.7434), (10.159, 4.2577), 23.5, 183),
    "recurrent": TMEMRow((0.7936, 0.7172), (4.5095, 4.6394), 22.0, 179),
    "attention": TMEMRow((0.7984, 0.7341), (5.9199, 4.6684), 8.5, 150),
}
TMEM_CLAIMS = (
    Claim("myocardium Dice", "tam", "unet2d"),
    Claim("myocardium Dice", "mem", "unet2d"),
    *(Claim("myocardium Dice", "tmem", other) for other in TMEM if other != "tmem"),
    Claim("myocardium HD", "tmem", "unet2d"),
    Claim("myocardium roughness", "tmem", "unet2d"),
    Claim("spoilt Dice", "tmem", "unet2d"),  # not the paper's, but where other frames should help most
)

MSU = {
    "msunet_t5": MSURow((0.855, 0.836, 0.897, 0.862), 43.2),
    "msunet_t10": MSURow((0.837, 0.811, 0.854, 0.834), 70.2),
    "unet2d": MSURow((0.865, 0.761, 0.911, 0.846), 16.1),  # our narrow U-Net of depth 5 stands in for D5+IF64
    "d3_if16": MSURow((0.564, 0.738, 0.767, 0.690), 33.2),
    "d3_if8": MSURow((0.552, 0.674, 0.759, 0.662), 43.2),
}
MSU_NOT_REBUILT = {
    "GridNet D3+IF32": MSURow((0.842, 0.804, 0.901, 0.849), 15.7),
    "GridNet D2+IF32": MSURow((0.815, 0.812, 0.851, 0.826), 18.2),
}
MSU_CLAIMS = (
    *(Claim("Dice", "msunet_t5", other) for other in MSU if other != "msunet_t5"),
    Claim("Dice", "unet2d", "d3_if16"),
    Claim("speed", "msunet_t10", "msunet_t5"),
    *(Claim("speed", "msunet_t5", other) for other in ("unet2d", "d3_if16")),
)
# About this project's form of MSUNet. The paper argues for those on `one_scale` and `ordinary` without an experiment.
OUR_MSU_CLAIMS = (
    *(Claim("Dice", "t5", other) for other in ("msunet_t5", "unet2d", "t10", "tubes_only", "one_scale", "ordinary")),
    Claim("lv roughness", "t5", "msunet_t5"),
    Claim("spoilt Dice", "t5", "unet2d"),
    Claim("speed", "t10", "t5"),
    *(Claim("speed", "t5", other) for other in ("unet2d", "ordinary")),
)
