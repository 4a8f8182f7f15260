"""The papers' two plots."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from benchmarks.papers.compression import COMPONENTS, MOTION_GAINS, SPAN, Compression
from benchmarks.papers.measuring import Case
from benchmarks.papers.runs import Results
from benchmarks.papers.variants import VARIANTS
from data_prep.cine import Structure
from data_prep.writers import whole_or_nothing

AREA_ROWS = (
    ("unet2d", "unet3d", "recurrent", "attention", "s3d", "tmem"),
    ("unet2d", "msunet_t5", "msunet_t10", "t5", "t10"),
)


def _save(figure: Figure, path: Path) -> None:
    with whole_or_nothing(path) as partial:
        figure.savefig(partial, format="png", dpi=90)


def plot_areas(results: Results, case: Case, path: Path) -> None:
    """Myocardial area over the cycle, for each variant's first seed, with the expert's at the labelled frames."""
    figure, slices = Figure((12, 6.5), layout="constrained"), case.myocardial_slices()
    colours = {name: f"C{index}" for index, name in enumerate(dict.fromkeys(sum(AREA_ROWS, ())))}
    places = {"Towards the base": 0, "Middle": len(slices) // 2, "Towards the apex": len(slices) - 1}
    frames = [annotation.frame for annotation in case.annotations]
    expert = np.array([case.areas_mm2(annotation.labels, Structure.MYOCARDIUM) for annotation in case.annotations])
    for row, names in zip(figure.subplots(2, 3, sharex=True, sharey="col"), AREA_ROWS, strict=True):
        for axes, (title, place) in zip(row, places.items(), strict=True):
            for name in filter(results.__contains__, names):
                curve = results[name][0]["myocardium_mm2"][case.patient][place]
                axes.plot(curve, color=colours[name], label=VARIANTS[name].title)
            axes.plot(frames, expert[:, place], "ko", label="Expert")
            axes.set(title=f"{title} (slice {slices[place]})", xlabel="Frame")
        row[0].set_ylabel("Myocardial area, mm²")
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    figure.suptitle(case.patient)
    _save(figure, path)


def plot_compression(kept: Compression, path: Path) -> None:
    """The variance of the image, and of its motion, that canonical forms keep at each compression ratio."""
    figure = Figure((11, 4), layout="constrained")
    panels = figure.subplots(1, 2)
    for colour, (patch_size, counts) in enumerate(COMPONENTS.items()):
        ratios = np.divide(counts, patch_size**2 * SPAN)
        for line, (gain, words) in zip(("--", "-"), MOTION_GAINS.items(), strict=True):
            percentages = 100 * np.array([kept[patch_size, count, gain] for count in counts])
            for axes, percent in zip(panels, percentages.T, strict=True):
                axes.semilogx(ratios, percent, f"C{colour}o{line}", label=f"n = {patch_size}, {words}")
    ticks = (80, 40, 20, 10, 4, 2)
    for axes, title in zip(panels, ("Image", "Motion inside a snippet"), strict=True):
        axes.set(title=title, xlabel=f"Compression ratio d / (n² t), t = {SPAN}", ylabel="Variance kept, %")
        axes.set_xticks(np.divide(1, ticks), [f"1/{tick}" for tick in ticks])
        axes.minorticks_off()
        axes.grid(alpha=0.3)
    panels[0].legend(frameon=False)
    _save(figure, path)
