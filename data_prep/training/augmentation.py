"""Random changes to the samples of `TrainingClips`. They run on OpenCV, to take a small part of a training step."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
import torch
from monai.transforms import Randomizable, Transform
from numpy.typing import NDArray

from data_prep.cine import Structure


def _smooth_field(random: np.random.RandomState, size: int, knots: int, channels: int) -> NDArray:
    coarse = random.standard_normal((knots, knots, channels)).astype(np.float32)
    return cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)


def _resized(clip: NDArray, size: int) -> NDArray:
    method = cv2.INTER_AREA if size < clip.shape[1] else cv2.INTER_LINEAR
    return np.stack([cv2.resize(image, (size, size), interpolation=method) for image in clip])


class RandViewd(Randomizable, Transform):
    """Cuts a turned, flipped, scaled and warped window of `size` pixels and `clip_frames` frames.

    Args:
        spacing_mm: the pixel size at which the network segments.
        locator_spacing_mm, locator_share: the pixel size and share of the wide views from which it learns to locate.
        stray_share: share of windows placed without regard to the heart.
        zoom: range of the factor on the pixel size.
        beat_share: share of stills that are given a synthetic beat, so that motion alone does not mean ventricle.
    """

    def __init__(
        self,
        size: int,
        clip_frames: int,
        spacing_mm: float,
        locator_spacing_mm: float,
        locator_share: float = 0.1,
        stray_share: float = 0.03,
        zoom: Sequence[float] = (0.75, 1.45),
        beat_share: float = 0.5,
    ) -> None:
        self.size, self.clip_frames, self.zoom = size, clip_frames, zoom
        self.spacing_mm, self.locator_spacing_mm = spacing_mm, locator_spacing_mm
        self.locator_share, self.stray_share, self.beat_share = locator_share, stray_share, beat_share
        axis = np.arange(size, dtype=np.float32) - (size - 1) / 2
        self._grid = np.stack(np.meshgrid(axis, axis), axis=-1)

    def _view(self) -> tuple[NDArray, bool]:
        """Where each pixel of the window lies, in millimetres from the heart's centre, and whether the view is wide."""
        wide = self.R.random() < self.locator_share
        pixel_mm = (self.locator_spacing_mm if wide else self.spacing_mm) * np.exp(self.R.uniform(*np.log(self.zoom)))
        angle = self.R.uniform(0, 2 * np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        stretch = np.exp(self.R.normal(0, 0.05, 2)) * (1, self.R.choice((-1, 1)))
        reach = 1.0 if self.R.random() < self.stray_share else 0.3 if wide else 0.13
        shift = self.R.uniform(-reach, reach, (2, 1)) * self.size
        warped = self._grid + _smooth_field(self.R, self.size, 5, 2) * np.float32(self.R.uniform(0, 3) / pixel_mm)
        return cv2.transform(warped, np.hstack([turn * stretch, shift]) * pixel_mm), wide

    def _beat(self, points_mm: NDArray, target: int) -> list[NDArray]:
        """The points in each frame of a contraction about the heart, at rest in the labelled frame."""
        radial = points_mm - self.R.normal(0, 8, 2).astype(np.float32)
        squared_mm = radial[..., :1] ** 2 + radial[..., 1:] ** 2
        envelope = np.exp(np.maximum(squared_mm / np.float32(-2 * self.R.uniform(22, 40) ** 2), -20))
        motion = (radial + 8 * _smooth_field(self.R, self.size, 6, 2)) * envelope
        phases = np.cos(self.R.uniform(0, 2 * np.pi) + self.R.uniform(0.2, 0.8) * np.arange(self.clip_frames))
        return [points_mm + motion * np.float32(step) for step in (phases - phases[target]) * self.R.uniform(0.03, 0.2)]

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        points_mm, wide = self._view()
        to_pixels = np.hstack([np.diag(1 / np.array(data["spacing_mm"])), np.array(data["centre"])[:, None]])

        def sample(image: NDArray, points: NDArray) -> NDArray:
            places = cv2.transform(points, to_pixels)
            return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)

        # The locator sees stills. Torch converts half precision several times faster than NumPy.
        images = data["image"][data["frames"] % len(data["image"])] if wide else data["image"]
        images = torch.from_numpy(images).float().numpy()
        if len(images) == 1 and not wide and self.R.random() < self.beat_share:
            clip = [sample(images[0], points) for points in self._beat(points_mm, data["frames"][0])]
        else:
            clip = [sample(image, points_mm) for image in images]
        planes = np.ascontiguousarray(sample(data["label"], points_mm).transpose(2, 0, 1))
        return {"image": np.stack(clip), "frames": data["frames"], "label": planes == planes.max(0)}


class RandAppearanced(Randomizable, Transform):
    """Changes contrast, shading, resolution, sharpness and noise as scanners do. `strength` scales every change."""

    def __init__(self, strength: float = 1.0) -> None:
        self.strength = strength

    def _with_noise(self, clip: NDArray, most: float) -> NDArray:
        """Rician noise of up to `most` times the clip's own deviation."""
        noise = np.random.default_rng(self.R.randint(2**31)).standard_normal((2, *clip.shape), dtype=np.float32)
        real, imaginary = noise * np.float32(clip.std() * self.R.uniform(0, most))
        return np.sqrt((clip + real) ** 2 + imaginary**2)

    def _change(self, data: NDArray) -> NDArray:
        random, strength, clip = self.R, self.strength, np.maximum(data, np.float32(1e-4))
        size = clip.shape[1]
        if random.random() < 0.7:
            clip = clip ** np.float32(np.exp(random.normal(0, 0.28 * strength)))
        if random.random() < 0.3:  # a wavy but rising curve moves the grey of muscle against that of blood
            rate = np.float32(random.uniform(3, 10))
            clip = clip + np.sin(rate * clip + np.float32(random.uniform(0, 7))) * (min(0.7 * strength, 1) / rate)
            clip -= clip.min()
        if random.random() < 0.5:
            clip = clip * np.exp(_smooth_field(random, size, 3, 1) * np.float32(random.uniform(0, 0.35 * strength)))
        if random.random() < 0.1:
            clip = np.minimum(clip, np.percentile(clip[0], 100 - random.uniform(0, 10 * strength)))
        if random.random() < 0.15:  # real-time MRI has larger pixels, and more noise in each
            coarse = round(size / random.uniform(1, 1 + strength))
            clip = _resized(self._with_noise(_resized(clip, coarse), 0.55 * strength), size)
        elif random.random() < 0.3:
            clip = self._with_noise(clip, 0.3 * strength)
        if random.random() < 0.3:
            sigma, amount = random.uniform(0.4, 0.4 + 0.8 * strength), np.float32(random.choice((1, 1, -0.7)))
            clip = clip + amount * (np.stack([cv2.GaussianBlur(image, (5, 5), sigma) for image in clip]) - clip)
        return clip

    def __call__(self, data: Mapping[str, Any]) -> dict[str, Any]:
        return {**data, "image": self._change(data["image"])}


class RandNoiseOnlyd(Randomizable, Transform):
    """Turns a `share` of the samples into noise of some grain, in which there is no heart."""

    def __init__(self, share: float = 0.007) -> None:
        self.share = share

    def __call__(self, data: Mapping[str, Any]) -> Mapping[str, Any]:
        if self.R.random() >= self.share:
            return data
        label = np.zeros_like(data["label"])
        label[Structure.BACKGROUND] = True
        size = data["image"].shape[1]
        knots = self.R.randint(12, 2 * size)
        noise = np.stack([_smooth_field(self.R, size, knots, 1) for _ in data["image"]])
        return {**data, "image": np.abs(noise + self.R.uniform(0, 3)), "label": label}


class ToClipd(Transform):
    """Makes tensors: `image` `(1, x, y, clip_frames)`, in which a still is repeated, and `label` `(class, x, y, 1)`."""

    def __init__(self, clip_frames: int) -> None:
        self.clip_frames = clip_frames

    def __call__(self, data: Mapping[str, Any]) -> dict[str, torch.Tensor]:
        image = torch.from_numpy(data["image"]).float().expand(self.clip_frames, -1, -1)
        return {
            "image": image.permute(1, 2, 0)[None],
            "frames": torch.from_numpy(data["frames"]),
            "label": torch.from_numpy(data["label"])[..., None],
        }
