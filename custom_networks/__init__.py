"""The networks and their parts. Tensors in, tensors out; sequences are `(batch, channel, x, y, time)`."""

from custom_networks.ica_transform import FastICA, FastICAd
from custom_networks.msunet import MSUNet
from custom_networks.temporal import MEM, TAM, TMEM
from custom_networks.tmem_unet import TMEMUNet

__all__ = ["MEM", "TAM", "TMEM", "FastICA", "FastICAd", "MSUNet", "TMEMUNet"]
