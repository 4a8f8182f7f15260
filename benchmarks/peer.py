"""The baselines: the model zoo's `ventricular_short_axis_3label` U-Net, and the MSU-Net paper's plain U-Net.

Their weights are random, which takes the same time. As a command, this segments a 4D NIfTI as the zoo's bundle would:

    python benchmarks/peer.py CINE OUTPUT
"""

import sys
from collections.abc import Callable

import nibabel as nib
import numpy as np
import torch
from monai.inferers import SliceInferer
from monai.networks.nets import BasicUNet, UNet
from monai.transforms import ScaleIntensity
from numpy.typing import NDArray
from torch import nn

SIZE = 256


def zoo_unet() -> nn.Module:
    return UNet(2, 1, 4, (16, 32, 64, 128, 256), (2, 2, 2, 2), num_res_units=2).eval()


def paper_unet() -> nn.Module:
    """Depth 5, 64 filters."""
    return BasicUNet(2, 1, 4, features=(64, 128, 256, 512, 1024, 64), act="relu", norm="batch").eval()


def as_shipped(network: nn.Module, pixels: NDArray) -> NDArray[np.uint8]:
    """Labels for `(x, y, slice, frame)`: one 3D frame at a time, a slice at a time, in float32."""
    inferer, scale = SliceInferer(roi_size=(SIZE, SIZE), spatial_dim=2), ScaleIntensity()
    labels = np.empty(pixels.shape, np.uint8)
    with torch.inference_mode():
        for frame in range(pixels.shape[3]):
            volume = scale(pixels[None, ..., frame].astype(np.float32))
            labels[..., frame] = inferer(volume[None], network)[0].argmax(0).numpy()
    return labels


def bare_runtimes(images: NDArray[np.float32]) -> dict[str, Callable[[], object]]:
    """Calls that put `images` `(image, 1, 256, 256)` through the zoo's network alone, in each faster runtime."""
    from cineseg.inference.process import import_openvino
    from cineseg.inference.runtimes.precision import fast_dtype

    openvino = import_openvino()  # first, so that NNCF reports nothing either

    import nncf  # isort: skip

    model = openvino.convert_model(zoo_unet(), example_input=torch.from_numpy(images[:1]), input=[1, 1, SIZE, SIZE])
    quantised = nncf.quantize(model, nncf.Dataset(list(images[:8, None])), subset_size=8)
    core = openvino.Core()

    def side_by_side(model: object, precision: str | None) -> Callable[[], object]:
        settings = {"NUM_STREAMS": torch.get_num_threads()} | (
            {"INFERENCE_PRECISION_HINT": precision} if precision else {}
        )
        queue = openvino.AsyncInferQueue(core.compile_model(model, "CPU", settings), 2 * torch.get_num_threads())

        def run() -> None:
            for image in images:
                queue.start_async(image[None], share_inputs=True)
            queue.wait_all()

        return run

    runtimes = {"OpenVINO float32": side_by_side(model, "f32"), "OpenVINO int8": side_by_side(quantised, "f32")}
    if fast_dtype(torch.device("cpu")) == torch.bfloat16:
        runtimes["OpenVINO bfloat16"] = side_by_side(model, "bf16")
        runtimes["OpenVINO int8 with bfloat16"] = side_by_side(quantised, "bf16")
    return runtimes


if __name__ == "__main__":
    image = nib.load(sys.argv[1])
    nib.save(nib.Nifti1Image(as_shipped(zoo_unet(), np.asarray(image.dataobj)), image.affine), sys.argv[2])
