"""A synthetic short-axis cine with exact labels: a beating heart of known geometry in a bSSFP-like torso.

Anatomy is laid out in millimetres as a reader sees it from the apex: `u` runs from the septum to the lateral wall,
`v` from the anterior to the inferior wall, and `depth` from the valve plane to the apex.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from data_prep import anatomy
from data_prep.cine import Cine, Segmentation, Structure

CYCLE_MS = 900.0
RV_WALL_MM = 2.0
# Fraction of the cycle against fraction of full contraction: ejection, early filling, diastasis, atrial kick.
BEAT = ((0.0, 0.0), (0.35, 1.0), (0.65, 0.2), (0.8, 0.17), (1.0, 0.0))


@dataclass(frozen=True)
class Heart:
    """Half-ellipsoids that hang from a fixed valve plane. `contraction` is 0 at end-diastole and 1 at end-systole.

    `thinned_deg` thins 60 degrees of the wall to half: 0 is anterior, and the angle grows towards the septum.
    """

    radius_mm: float = 28.0
    length_mm: float = 80.0
    wall_mm: float = 8.0
    ef_percent: float = 60.0
    thinned_deg: float | None = None

    def cavity_axes_mm(self, contraction: float) -> tuple[float, float]:
        """Radius at the base and length of the LV cavity."""
        remaining = 1 - contraction * self.ef_percent / 100
        return self.radius_mm * remaining**0.42, self.length_mm * remaining**0.16

    def outer_axes_mm(self, contraction: float) -> tuple[float, float]:
        """Radius at the base and length of the epicardium, such that the myocardium keeps its volume."""
        radius, length = self.cavity_axes_mm(contraction)
        outer_length = length + self.wall_mm
        enclosed_mm3 = 1000 * (self.lv_ml(contraction) + self.myocardium_ml)
        return max(radius, float(np.sqrt(enclosed_mm3 / (2 / 3 * np.pi * outer_length)))), outer_length

    def lv_ml(self, contraction: float) -> float:
        """Volume of the LV cavity."""
        return _half_ellipsoid_ml(*self.cavity_axes_mm(contraction))

    @property
    def myocardium_ml(self) -> float:
        """Volume of the LV myocardium, if no part is thinned."""
        return _half_ellipsoid_ml(self.radius_mm + self.wall_mm, self.length_mm + self.wall_mm) - self.lv_ml(0)

    def radii_mm(self, depth_mm: float, contraction: float) -> tuple[float, float]:
        """Radii of the endocardium and epicardium at a depth below the valve plane; 0 outside them."""
        inner, outer = self.cavity_axes_mm(contraction), self.outer_axes_mm(contraction)
        return inner[0] * _taper(depth_mm, inner[1]), outer[0] * _taper(depth_mm, outer[1])

    def section(self, u: NDArray, v: NDArray, depth_mm: float, contraction: float) -> NDArray[np.uint8]:
        """Labels of the points `(u, v)` of one slice."""
        inner, outer = self.radii_mm(depth_mm, contraction)
        distance = np.hypot(u, v)
        labels = np.zeros(u.shape, np.uint8)
        if taper := _taper(depth_mm, 0.92 * self.cavity_axes_mm(contraction)[1]):
            # An ellipse minus the LV leaves a crescent whose tips are the insertion points.
            reach = self.radius_mm * taper * (1.2 - 0.56 * contraction * self.ef_percent / 60)
            across = (u + 0.62 * outer) / (0.38 * outer + reach)
            along = v / (0.74 * outer + 0.42 * reach)
            labels[across**2 + along**2 < 1] = Structure.RV
        labels[distance < outer] = Structure.MYOCARDIUM
        if self.thinned_deg is not None:
            away_deg = (np.degrees(np.arctan2(-u, -v)) - self.thinned_deg + 180) % 360 - 180
            is_thinned = (abs(away_deg) < 30) & (inner > 0)
            labels[is_thinned & (distance < (inner + outer) / 2)] = Structure.LV
        labels[distance < inner] = Structure.LV
        return labels


def _half_ellipsoid_ml(radius_mm: float, length_mm: float) -> float:
    return 2 / 3 * np.pi * radius_mm**2 * length_mm / 1000


def _taper(depth_mm: float, length_mm: float) -> float:
    return float(np.sqrt(1 - (depth_mm / length_mm) ** 2)) if 0 <= depth_mm < length_mm else 0.0


def contraction_at(cycle: float) -> float:
    """Fraction of full contraction, `cycle` beats after end-diastole."""
    times, levels = zip(*BEAT, strict=True)
    stage, fraction = divmod(float(np.interp(cycle % 1, times, range(len(BEAT)))), 1)
    eased_fraction = (1 - np.cos(np.pi * fraction)) / 2  # each stage starts and ends at rest
    return float(np.interp(stage + eased_fraction, range(len(BEAT)), levels))


def _torso(u: NDArray, v: NDArray, depth_mm: float) -> NDArray[np.float32]:
    """Signal of everything that does not move, with blood at 1."""

    def ellipse(centre_u: float, centre_v: float, half_u: float, half_v: float) -> NDArray:
        return np.hypot((u - centre_u) / half_u, (v - centre_v) / half_v)

    body = ellipse(5, 25, 128 - 0.12 * depth_mm, 165)
    organs = (
        (body < 0.8, 0.05),  # lungs
        (ellipse(-35, 108, 95, 66 + 0.08 * depth_mm) < 1, 0.33),  # liver
        (ellipse(58, 82, 30, 24) < 1, 0.24),  # stomach wall
        (ellipse(58, 82, 22, 16) < 1, 0.62),
        (ellipse(-20, 0, 66 - 0.2 * max(depth_mm, 0), 50 - 0.14 * max(depth_mm, 0)) < 1, 0.5),  # mediastinal fat
        (body >= 0.8, 0.22),  # chest wall muscle
        (body >= 0.91, 0.9),  # subcutaneous fat
        (body >= 1, 0.0),
    )
    signal = np.zeros(u.shape, np.float32)
    for where, level in organs:
        signal[where] = level
    return signal


def make_phantom(
    *,
    seed: int = 0,
    shape: tuple[int, int, int, int] = (192, 192, 12, 20),
    spacing_mm: tuple[float, float, float] = (1.5, 1.5, 10.0),
    offset_mm: tuple[float, float] = (0.0, 0.0),
    scale: float = 1.0,
    rotation_deg: float = 0.0,
    heart: Heart = Heart(),
    base_slice: int | None = None,
    beats: float = 1.0,
    noise: float = 0.025,
) -> Segmentation:
    """A cine `(x, y, slice, frame)` and its exact labels. Frame 0 is end-diastole; slices run from base to apex.

    `offset_mm`, `scale` and `rotation_deg` move the anatomy in the image, and the affine follows. `base_slice` is the
    first slice below the valve plane: by default 1, or 0 in a stack too short to hold the heart. `beats` other than 1
    gives an ungated series. `seed` changes texture, contrast and noise, never the labels.
    """
    rng = np.random.default_rng(seed)
    width, height, slices, frames = shape
    if base_slice is None:
        has_spare_slice = (slices - 1) * spacing_mm[2] >= scale * (heart.length_mm + heart.wall_mm)
        base_slice = 1 if has_spare_slice else 0
    cos, sin = np.cos(np.radians(rotation_deg)), np.sin(np.radians(rotation_deg))
    to_anatomy = np.array([[cos, sin], [-sin, cos]])
    centre_mm = (np.array([width, height]) - 1) / 2 * spacing_mm[:2] + offset_mm
    grid_mm = np.moveaxis(np.indices((width, height)), 0, -1) * spacing_mm[:2] - centre_mm
    u, v = np.moveaxis(grid_mm @ to_anatomy.T / scale, -1, 0).astype(np.float32)
    near_heart = np.hypot(u + 15, v) < 2.6 * heart.radius_mm + heart.wall_mm
    rv_wall_kernel = [2 * round(RV_WALL_MM * scale / step_mm) + 1 for step_mm in spacing_mm[:2]]

    blood, muscle = rng.uniform(0.85, 1.0), rng.uniform(0.17, 0.25)
    signal_of = np.array([0, 0.95 * blood, muscle, blood], np.float32)
    coil = np.exp(rng.uniform(-0.0025, 0.0005) * u + rng.uniform(-0.001, 0.001) * v)
    labels, pixels = np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    contractions = [contraction_at(beats * frame / frames) for frame in range(frames)]
    for index in range(slices):
        depth_mm = (index - base_slice + 0.5) * spacing_mm[2] / scale
        section = np.zeros((frames, width, height), np.uint8)
        section[:, near_heart] = [
            heart.section(u[near_heart], v[near_heart], depth_mm, level) for level in contractions
        ]
        rv_with_its_wall = ndimage.maximum_filter(section == Structure.RV, (1, *rv_wall_kernel))
        image = np.where(rv_with_its_wall, muscle, _torso(u, v, depth_mm))
        image = np.where(section > 0, signal_of[section], image).astype(np.float32)
        texture = ndimage.gaussian_filter(rng.standard_normal((width, height)), 4 / np.array(spacing_mm[:2]))
        image *= coil * (1 + 0.07 * texture / texture.std())
        image = ndimage.gaussian_filter(image, (0, 0.7, 0.7))
        real, imaginary = noise * rng.standard_normal((2, *image.shape), np.float32)
        pixels[:, :, index] = np.moveaxis(400 * np.hypot(image + real, imaginary), 0, -1)  # Rician, as MR magnitudes
        labels[:, :, index] = np.moveaxis(section, 0, -1)

    affine = _affine(to_anatomy, centre_mm, spacing_mm)
    cine = Cine(pixels, affine, frame_time_ms=CYCLE_MS * beats / frames if frames > 1 else None)
    return Segmentation(labels, cine, made_by={"model": "phantom"})


def _affine(to_anatomy: NDArray, centre_mm: NDArray, spacing_mm: tuple[float, float, float]) -> NDArray[np.float64]:
    """Places the slices across a typical heart's long axis, with the LV's centre in slice 0 at the origin."""
    apex = np.array(anatomy.APEX_DIRECTION_RAS)
    lateral = np.cross(apex, [0, 0, -1])
    lateral /= np.linalg.norm(lateral)
    in_plane = np.column_stack([lateral, np.cross(lateral, apex)]) @ to_anatomy
    affine = np.eye(4)
    affine[:3, :3] = np.column_stack([in_plane, apex]) * spacing_mm
    affine[:3, 3] = -in_plane @ centre_mm
    return affine
