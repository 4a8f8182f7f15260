"""Tells what a network and its transforms compute, by running them on a fixed clip.

Unlike a hash of the config, this sees an edit of the user's own code, and ignores how a setting is spelt.
"""

import copy
import math
from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from cineseg.inference.runtimes.conversion import Graph
from cineseg.inference.runtimes.graph_inputs import graph_inputs
from cineseg.inference.runtimes.int8_file import Responses
from cineseg.inference.runtimes.torch_runtime import reads_context, size_multiple

# Stored responses depend on these, and on `_beating_disc`.
MIN_SIDE_PIXELS = 48
CLIP_FRAMES = 24
DECODED_FRAMES = range(8, 12)


def layer_responses(network: nn.Module, transforms: Callable) -> Responses:
    """The root mean square of what each 2D convolution reads, in float32 on the CPU."""
    side = math.ceil(MIN_SIDE_PIXELS / size_multiple(network)) * size_multiple(network)
    clip = _beating_disc(side)
    context = None
    if reads_context(network):
        context = np.stack([(clip[frame - 4], clip[frame + 4], clip.mean(0)) for frame in DECODED_FRAMES])[np.newaxis]
    inputs = graph_inputs(clip[np.newaxis], DECODED_FRAMES, (side, side), context)

    graph = Graph(copy.deepcopy(network).cpu(), transforms).eval()
    with torch.no_grad(), torch.autocast("cpu", enabled=False):
        _contours, _evidence, _clips, *layer_inputs = graph(*map(torch.from_numpy, inputs))
    sizes = [tensor.double().square().mean().sqrt().item() for tensor in layer_inputs]
    return dict(zip(graph.layers, sizes, strict=True))


def _beating_disc(side: int) -> NDArray[np.float32]:
    """`(time, y, x)`. It has no symmetry, and a few very bright pixels, so that a flip or a clamp shows."""
    time, y, x = np.ogrid[0 : 1 : CLIP_FRAMES * 1j, 0 : 1 : side * 1j, 0 : 1 : side * 1j]
    distance = np.hypot(x - 0.45, y - 0.6)
    radius = 0.2 + 0.07 * np.cos(2 * np.pi * time**0.7)
    tissue = 200 * x + 500 * (distance < radius) + 150 * (distance > radius + 0.1)
    spot = 3000 * np.exp(-((np.hypot(x - 0.8, y - 0.15) / 0.03) ** 2))
    noise = np.random.RandomState(0).uniform(0, 60, tissue.shape)  # NumPy promises never to change this stream
    return (tissue + spot + noise).astype(np.float32)
