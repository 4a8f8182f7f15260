"""Replays one slice of a cine at scanner pace through a live stream, and draws the contours and the LV area.

    python examples/live_replay.py [CINE] [--slice N] [--save live.gif]

Without a CINE it replays the phantom.
"""

import argparse
import time
from collections import deque
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.colors import ListedColormap
from scipy import ndimage

import cineseg
from data_prep.phantom import make_phantom

COLOURS = ListedColormap(["#56b4e9", "#009e73", "#e69f00"])
USUAL_FRAME_TIME_MS = 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cine", nargs="?", type=Path)
    parser.add_argument("--slice", type=int, help="from 0; default: the middle one")
    parser.add_argument("--model", default="msunet")
    parser.add_argument("--save", type=Path, help="write three beats to this GIF in place of opening a window")
    arguments = parser.parse_args()

    cine = cineseg.read_cine(arguments.cine) if arguments.cine else make_phantom().cine
    frames = cine.pixels[:, :, cine.pixels.shape[2] // 2 if arguments.slice is None else arguments.slice]
    x_mm, y_mm, _ = cine.spacing_mm
    frame_time_ms, shown = cine.frame_time_ms or USUAL_FRAME_TIME_MS, 3 * frames.shape[2]
    stream = cineseg.Segmenter(arguments.model).stream(spacing_mm=(x_mm, y_mm))

    figure, (picture, chart) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    image = picture.imshow(frames[..., 0].T, cmap="gray", vmax=np.percentile(frames, 99.5))
    contours = picture.imshow(np.ma.masked_all(frames.shape[1::-1]), cmap=COLOURS, vmin=1, vmax=3, aspect=y_mm / x_mm)
    status = picture.text(0.02, 0.02, "", color="white", transform=picture.transAxes)
    picture.set_axis_off()
    chart.set(xlim=(-shown * frame_time_ms / 1000, 0), ylim=(0, 50), xlabel="time (s)", ylabel="LV area (cm²)")
    (curve,) = chart.plot([], [], color=COLOURS(2))
    areas_cm2: deque[float] = deque(maxlen=shown)

    def show(index: int) -> tuple:
        frame, start = frames[..., index % frames.shape[2]], time.perf_counter()
        labels = stream.push(frame)
        status.set_text("heart lost" if stream.lost else f"{1000 * (time.perf_counter() - start):.1f} ms")
        areas_cm2.append(np.count_nonzero(labels == cineseg.Structure.LV) * x_mm * y_mm / 100)
        image.set_data(frame.T)
        contours.set_data(np.ma.masked_equal(labels * (labels > ndimage.minimum_filter(labels, 3)), 0).T)
        curve.set_data(np.arange(1 - len(areas_cm2), 1) * frame_time_ms / 1000, areas_cm2)
        return image, contours, status, curve

    count = shown if arguments.save else None
    animation = FuncAnimation(
        figure, show, count, init_func=lambda: (image,), interval=frame_time_ms, blit=True, cache_frame_data=False
    )
    if arguments.save:
        animation.save(arguments.save, writer="pillow")
    else:
        plt.show()


if __name__ == "__main__":
    main()
