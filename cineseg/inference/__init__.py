"""From pixels to labels: locating the heart, cropping, running the network and post-processing.

NumPy in, NumPy out. Only the runtimes import torch, and nothing here imports MONAI. Images are `(..., y, x)`, the
transpose of a `Cine`'s pixels, so that each image is contiguous in memory.
"""
