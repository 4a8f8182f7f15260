"""Measures how right and how steady the ejection fraction is, for docs/results.md.

    python benchmarks/ejection_fraction.py DATA [--models MODEL ...] [--parts PART ...]

DATA holds `acdc`, `acdc-cine-crops`, `children`, `sunnybrook` and `siemens-exam`; docs/training-data.md lists them.
"""

import argparse
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
from accuracy import Case, Lines, dice, interval, report, segment
from function import warnings_of
from motion import as_single_frames, streamed_coarse_and_noisy
from perturbations import REORDERINGS, SMALL_CHANGES, Change, spoilt, with_pixels

import cineseg
from cineseg.measures import Measures
from cineseg.measures.volumetry import heart_function
from cineseg.models import SHIPPED
from cineseg.workflow.scoring.overlap import overlap
from data_prep.cine import Cine, Structure
from data_prep.training.datasets import Annotation

VENTRICLES = ("lv", "rv")
VALIDATION_PATIENTS = "[05]$"


class Data:
    def __init__(self, folder: Path, patients: str) -> None:
        self.folder, self.patients = folder, patients

    @cached_property
    def pairs(self) -> list[Case]:
        """Each ACDC patient's ED and ES as a cine of two frames."""
        by_patient = defaultdict(list)
        for case in Case.all_in(self.folder / "acdc", self.patients):
            by_patient[case.patient] += [(case.cine, drawn) for drawn in case.annotations]
        cases = []
        for patient, phases in by_patient.items():
            phases.sort(key=lambda phase: phase[1].phase)
            pixels = np.stack([cine.pixels[..., drawn.frame] for cine, drawn in phases], axis=-1)
            drawn = [Annotation(old.phase, frame, old.labels, old.known) for frame, (_, old) in enumerate(phases)]
            cases.append(Case(patient, with_pixels(phases[0][0], pixels), drawn))
        return cases

    @cached_property
    def crops(self) -> list[Case]:
        return Case.all_in(self.folder / "acdc-cine-crops", self.patients)

    @cached_property
    def sunnybrook(self) -> list[Case]:
        return Case.all_in(self.folder / "sunnybrook")

    @cached_property
    def whole_cines(self) -> list[Case]:
        return [*self.sunnybrook, Case("siemens-exam", cineseg.read_cine(self.folder / "siemens-exam"), [])]

    def children(self) -> Iterator[tuple[str, Cine, np.ndarray]]:
        for path in sorted((self.folder / "children" / "images").iterdir()):
            if re.search(self.patients, child := path.name.split("_")[0]):
                yield child, cineseg.read_cine(path), cineseg.read_cine(path.parents[1] / "labels" / path.name).pixels


def measured(segmenter: cineseg.Segmenter, cine: Cine) -> Measures:
    return cineseg.measure(segmenter.segment(cine))


def expert_function(case: Case) -> dict[str, float]:
    voxel_ml = np.prod(case.cine.spacing_mm) / 1000
    counts = {drawn.phase: np.bincount(drawn.labels.ravel(), minlength=len(Structure)) for drawn in case.annotations}
    return heart_function(counts["ED"] * voxel_ml, counts["ES"] * voxel_ml)


def ef_of(measures: Measures) -> np.ndarray:
    """LV and RV; NaN where there is none."""
    return np.array([getattr(measures, name).ef_percent for name in VENTRICLES], dtype=float)


def ef_errors(case: Case, measures: Measures) -> np.ndarray:
    expert = expert_function(case)
    return ef_of(measures) - [expert[f"{name}_ef_percent"] for name in VENTRICLES]


def accuracy(segmenter: cineseg.Segmenter, data: Data) -> Lines:
    results = [segmenter.segment(case.cine) for case in data.pairs]
    yield "ACDC mean Dice", interval(dice(data.pairs, [result.labels for result in results]))
    for structure in (Structure.RV, Structure.MYOCARDIUM, Structure.LV):
        scores = [
            overlap(result.labels[..., drawn.frame] == structure, drawn.labels == structure)["dice"]
            for case, result in zip(data.pairs, results, strict=True)
            for drawn in case.annotations
        ]
        yield f"ACDC {structure.name} Dice", f"{np.mean(scores):.4f}"

    errors = np.array([*map(ef_errors, data.pairs, map(cineseg.measure, results))])
    for name, error in zip(VENTRICLES, errors.T, strict=True):
        yield f"ACDC {name} EF error", f"{interval(abs(error), 2)}, bias {error.mean():+.2f}"


def children(segmenter: cineseg.Segmenter, data: Data) -> Lines:
    scores = {Structure.LV: defaultdict(list), Structure.RV: defaultdict(list)}
    for child, cine, expert in data.children():
        labels = segmenter.segment(cine).labels
        for structure in (structure for structure in scores if structure.value in expert):
            scores[structure][child].append(overlap(labels == structure, expert == structure)["dice"])
    for structure, by_child in scores.items():
        yield f"children's {structure.name} Dice", interval(np.mean(each) for each in by_child.values())


def whole_cines(segmenter: cineseg.Segmenter, data: Data) -> Lines:
    for case in data.whole_cines:
        measures = measured(segmenter, case.cine)
        for name in VENTRICLES:
            side = getattr(measures, name)
            curve = np.array(side.volume_curve_ml)
            bend = abs(np.roll(curve, 1) - 2 * curve + np.roll(curve, -1)).max()
            limit = max(0.25 * side.sv_ml, 0.04 * side.edv_ml)
            figures = f"EDV {side.edv_ml:.0f}, ESV {side.esv_ml:.0f}, EF {side.ef_percent:.1f}"
            yield f"{case.patient} {name}", f"{figures}, largest second difference {bend:.1f} mL (limit {limit:.1f})"
        if case.annotations:
            expert = expert_function(case)
            figures = f"EDV {expert['lv_edv_ml']:.0f}, ESV {expert['lv_esv_ml']:.0f}, EF {expert['lv_ef_percent']:.1f}"
            yield f"{case.patient} lv by the expert", figures
        yield f"{case.patient} warnings", sorted(warnings_of(measures))


def _ef_moves(segmenter: cineseg.Segmenter, cases: list[Case], changes: list[Change]) -> np.ndarray:
    """`(case, change, ventricle)`."""
    moves = []
    for case in cases:
        plain = ef_of(measured(segmenter, with_pixels(case.cine, case.cine.pixels)))
        moves.append([ef_of(measured(segmenter, change(case.cine))) - plain for change in changes])
    return np.abs(moves)


def reordering(segmenter: cineseg.Segmenter, data: Data) -> Lines:
    largest = _ef_moves(segmenter, data.pairs + data.whole_cines, REORDERINGS).max(axis=(0, 1))
    yield f"largest move of LV and RV EF over {len(REORDERINGS)} orders of the voxels", largest.round(3).tolist()


def stability(segmenter: cineseg.Segmenter, data: Data) -> Lines:
    moves = _ef_moves(segmenter, data.pairs + data.whole_cines, list(SMALL_CHANGES.values()))
    for name, each in zip(VENTRICLES, moves.T, strict=True):
        yield (
            f"{name} EF moved by small changes",
            f"95th percentile {np.percentile(each, 95):.2f}, largest {each.max():.2f}",
        )
    for change, each in zip(SMALL_CHANGES, moves.swapaxes(0, 1), strict=True):
        yield f"largest move of LV and RV EF, {change}", each.max(axis=0).round(2).tolist()


def _with_frames(case: Case, count: int) -> Case:
    """ED, ES, and frames spread evenly over the rest of the cycle."""
    length, labelled = case.cine.pixels.shape[3], [drawn.frame for drawn in case.annotations]
    others = [frame for frame in range(length) if frame not in labelled]
    frames = sorted(labelled + [others[int((k + 0.5) * len(others) / (count - 2))] for k in range(count - 2)])
    drawn = [Annotation(old.phase, frames.index(old.frame), old.labels, old.known) for old in case.annotations]
    return Case(case.patient, with_pixels(case.cine, case.cine.pixels[..., frames]), drawn)


def _gain_from_time(segmenter: cineseg.Segmenter, cases: list[Case]) -> str:
    alone = [as_single_frames(segmenter, case.cine, [drawn.frame for drawn in case.annotations]) for case in cases]
    together, alone = dice(cases, segment(segmenter, cases)), dice(cases, alone)
    return f"{together.mean():.4f} against {alone.mean():.4f}, gain {interval(together - alone)}"


def time(segmenter: cineseg.Segmenter, data: Data) -> Lines:
    yield "Dice of ED and ES as a pair against each alone", _gain_from_time(segmenter, data.pairs)
    for count in (2, 4, 8):
        short = [_with_frames(case, count) for case in data.crops]
        yield f"Dice of crops of {count} frames against single frames", _gain_from_time(segmenter, short)
    yield "Dice of whole crops against single frames", _gain_from_time(segmenter, data.crops)
    for fault in ("noise", "ghost"):
        cases = [
            Case(case.patient, spoilt(case.cine, [drawn.frame for drawn in case.annotations], fault), case.annotations)
            for case in data.crops
        ]
        yield f"the same with ED and ES spoilt by {fault}", _gain_from_time(segmenter, cases)
    with_ef = sum(measured(segmenter, case.cine).lv.ef_percent is not None for case in data.crops)
    yield "crops that get an EF", f"{with_ef} of {len(data.crops)}"


def live(segmenter: cineseg.Segmenter, data: Data) -> Lines:
    labels = [streamed_coarse_and_noisy(segmenter, case.cine) for case in data.crops]
    yield "Dice at 2.5 mm with noise, as live stacks", interval(dice(data.crops, labels))


PARTS = {part.__name__: part for part in (accuracy, children, whole_cines, reordering, stability, time, live)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--models", nargs="+", default=SHIPPED)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--patients", default=VALIDATION_PATIENTS, help="regular expression for the held-out patients")
    arguments = parser.parse_args()
    data = Data(arguments.data, arguments.patients)
    for model in arguments.models:
        segmenter = cineseg.Segmenter(model)
        for part in arguments.parts:
            report(f"{model}, {part}", PARTS[part](segmenter, data))


if __name__ == "__main__":
    main()
