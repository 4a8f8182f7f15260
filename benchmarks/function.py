"""Derives the thresholds of the quality flags, and checks the measures against experts' labels on real data.

    python benchmarks/function.py limits DATA              # the derived values of cineseg/measures/flag_thresholds.py
    python benchmarks/function.py experts DATA             # ACDC's expert labels through `measure`
    python benchmarks/function.py coverage DATA            # the same labels, whole and with a part cut off
    python benchmarks/function.py models DATA [--model M]  # real cines and non-cines through a network

DATA holds `acdc`, `acdc-cine-crops`, `sunnybrook` and `siemens-exam`.
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import nibabel as nib
import numpy as np
import pydicom

import cineseg
from cineseg.measures import Measures, measure
from cineseg.measures.gating import rhythm_of
from cineseg.measures.quality import inner_open_edge_fraction, slice_shifts_mm, smaller_over_larger
from cineseg.measures.sections import sections_of
from cineseg.measures.view import view_of
from data_prep.cine import Cine, Segmentation, Structure

MARGIN = 1.1
MATERIAL_LOSS = 0.1


def patients(data: Path, *, validation: bool) -> list[Path]:
    return [path for path in sorted(data.glob("training/patient*")) if (int(path.name[-3:]) % 5 == 0) == validation]


def info(patient: Path) -> dict[str, str]:
    return dict(line.split(": ") for line in (patient / "Info.cfg").read_text().splitlines() if line)


def label_files(patient: Path) -> list[Path]:
    return [patient / f"{patient.name}_frame{int(info(patient)[phase]):02}_gt.nii.gz" for phase in ("ED", "ES")]


def expert_segmentation(patient: Path) -> Segmentation:
    """ED and ES as a cine of two frames."""
    files = label_files(patient)
    cines = [cineseg.read_cine(file.with_name(file.name.replace("_gt", ""))) for file in files]
    labels = np.concatenate([cineseg.read_cine(file).pixels for file in files], axis=3).astype(np.uint8)
    return Segmentation(labels, replace(cines[0], pixels=np.concatenate([cine.pixels for cine in cines], axis=3)))


def traits(patient: Path) -> dict[str, float]:
    """What the flags look at."""
    sections, facts = sections_of(expert_segmentation(patient)), info(patient)
    view, (_, rv, myocardium, lv) = view_of(sections), sections.volume_ml
    systole = (int(facts["ES"]) - int(facts["ED"])) / int(facts["NbFrame"])
    return {
        "elongation": view.elongation,
        "contrast": view.contrast or 0,
        "synchrony": rhythm_of(sections).synchrony,
        "open": sections.open_edge_fraction.max(),
        "inner_open": inner_open_edge_fraction(sections).max(),
        "lv_ejection": (1 - lv[1] / lv[0]) / systole,
        "rv_ejection": (1 - rv[1] / rv[0]) / systole,
        "frames": int(facts["NbFrame"]),
        "sv_ratio": smaller_over_larger(lv[0] - lv[1], rv[0] - rv[1]),
        "sv": lv[0] - lv[1],
        "myocardium": myocardium[0],
        "myocardium_change": 1 - smaller_over_larger(*myocardium),
        "gap": sections.cine.spacing_mm[2],
        "shift": slice_shifts_mm(sections, 0).max(),
    }


def derive_limits(acdc: Path) -> dict[str, float]:
    rows = [traits(patient) for patient in patients(acdc, validation=False)]
    of = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    limits = {
        "MAX_ELONGATION": of["elongation"].max() * MARGIN,
        "MAX_ELONGATION_OFF_PLANE": np.median(of["elongation"]),
        "MIN_CONTRAST": of["contrast"].min() / 2,
        "MIN_SYNCHRONY": of["synchrony"].min() / MARGIN,
        "MAX_OPEN_EDGE_FRACTION": of["open"].max() * MARGIN,
        "MAX_OPEN_EDGE_FRACTION_INNER": of["inner_open"].max() * MARGIN,
        "MAX_LV_EJECTION_RATE": of["lv_ejection"].max() * MARGIN,
        "MAX_RV_EJECTION_RATE": of["rv_ejection"].max() * MARGIN,
        "FRAMES_FOR_SMALLEST_JUMP": of["frames"].max(),
        "MIN_SV_RATIO": of["sv_ratio"].min() / MARGIN,
        "MIN_SV_RATIO_NOTE": np.percentile(of["sv_ratio"], 10),
        "MIN_SV_ML": of["sv"].min() / MARGIN,
        "MAX_SV_ML": of["sv"].max() * MARGIN,
        "MIN_MYOCARDIUM_ML": of["myocardium"].min() / MARGIN,
        "MAX_MYOCARDIUM_ML": of["myocardium"].max() * MARGIN,
        "MAX_MYOCARDIUM_CHANGE": of["myocardium_change"].max() * MARGIN,
        "MAX_SLICE_GAP_NOTE_MM": np.percentile(of["gap"], 90),
        "MAX_SLICE_SHIFT_NOTE_MM": np.percentile(of["shift"], 90),
    }
    return {name: float(f"{value:.3g}") for name, value in limits.items()}


def counting_error_ml(patient: Path, measures: Measures) -> float:
    """The largest difference from voxel count times `pixdim`, taken with nibabel alone."""
    errors = []
    for file, phase in zip(label_files(patient), ("edv_ml", "esv_ml"), strict=True):
        image = nib.Nifti1Image.from_filename(file)
        counts = np.bincount(np.asarray(image.dataobj, np.uint8).ravel())
        counted_ml = counts * np.prod(image.header["pixdim"][1:4], dtype=float) / 1000
        errors += [getattr(measures.lv, phase) - counted_ml[3], getattr(measures.rv, phase) - counted_ml[1]]
    return float(np.abs(errors).max())


def warnings_of(measures: Measures) -> set[str]:
    return {flag.code for flag in measures.flags if flag.severity == "warning"}


def report_experts(acdc: Path) -> None:
    for name, validation in (("training", False), ("validation", True)):
        results = {patient: measure(expert_segmentation(patient)) for patient in patients(acdc, validation=validation)}
        warned = {patient.name: codes for patient, result in results.items() if (codes := warnings_of(result))}
        print(f"{name}: {len(warned)} of {len(results)} with a warning {warned}")
        print("  flags:", Counter(code for result in results.values() for code in {flag.code for flag in result.flags}))
        print(f"  largest difference from counting: {max(counting_error_ml(*pair) for pair in results.items()):.1e} mL")


def cut_stacks(whole: Segmentation) -> Iterator[tuple[str, str, Segmentation]]:
    """A name, the part that a warning should name, and the stack. ACDC's slices run from base to apex."""
    heart_x = np.flatnonzero(whole.labels.any(axis=(1, 2, 3)))
    x_mm = whole.cine.spacing_mm[0]
    cuts = [("whole", "", np.s_[:])]
    cuts += [(f"{count} basal slices removed", "base", np.s_[:, :, count:]) for count in (1, 2)]
    cuts += [(f"{count} apical slices removed", "apex", np.s_[:, :, :-count]) for count in (1, 2, 3)]
    for mm in (10, 25):
        cuts.append((f"{mm} mm cut off at low x", "side", np.s_[heart_x[0] + round(mm / x_mm) :]))
        cuts.append((f"{mm} mm cut off at high x", "side", np.s_[: heart_x[-1] + 1 - round(mm / x_mm)]))
    for name, part, kept in cuts:
        yield name, part, Segmentation(whole.labels[kept], replace(whole.cine, pixels=whole.cine.pixels[kept]))


def report_coverage(acdc: Path) -> None:
    """A whole stack counts as warned if any part is named. A cut that withholds all figures counts as warned too."""
    for group, validation in (("training", False), ("validation", True)):
        rows = defaultdict(list)
        for patient in patients(acdc, validation=validation):
            whole = expert_segmentation(patient)
            whole_ml = sections_of(whole).volume_ml[[Structure.LV, Structure.RV], 0]
            for name, part, stack in cut_stacks(whole):
                loss = 1 - sections_of(stack).volume_ml[[Structure.LV, Structure.RV], 0] / whole_ml
                result = measure(stack)
                warnings = [flag.message for flag in result.flags if flag.severity == "warning"]
                warned = result.lv.ef_percent is None or any(f"cuts off the {part}" in text for text in warnings)
                rows[name].append((warned, loss.max() > MATERIAL_LOSS))
        for name, outcomes in rows.items():
            is_warned, is_material = np.array(outcomes).T
            print(
                f"{group}, {name}: {is_warned.sum()} of {len(outcomes)} warned, and {is_warned[is_material].sum()} "
                f"of the {is_material.sum()} that lose over {MATERIAL_LOSS:.0%} of either EDV"
            )


def contoured_frames(case: Path, cine: Cine) -> tuple[int, int]:
    """Sunnybrook's experts drew the epicardium at ED alone, and the endocardium at ED and ES."""
    frame_of = {int(file.stem): at % cine.pixels.shape[3] for at, (file, _) in enumerate(cine.sources)}
    inner, outer = (
        Counter(frame_of[int(file.name.split("-")[2])] for file in case.glob(f"{kind}-contours/IM-*")) for kind in "io"
    )
    ed = outer.most_common(1)[0][0]
    del inner[ed]
    return ed, inner.most_common(1)[0][0]


def ungated(cine: Cine, beats: float, rng: np.random.Generator) -> Cine:
    """Each slice starts anywhere in the beat and runs on through several, as in a real-time stack."""
    frames = cine.pixels.shape[3]
    clips = [
        cine.pixels[:, :, index, (rng.integers(frames) + np.arange(round(beats * frames))) % frames]
        for index in range(cine.pixels.shape[2])
    ]
    return replace(cine, pixels=np.stack(clips, axis=2))


def non_cines(data: Path) -> Iterator[tuple[str, Cine]]:
    """Inputs that must never give an ejection fraction."""
    rng, exam = np.random.default_rng(0), cineseg.read_cine(data / "siemens-exam")
    yield "noise", replace(exam, pixels=rng.rayleigh(100, exam.pixels.shape).astype(np.float32))
    yield "blank", replace(exam, pixels=np.zeros_like(exam.pixels))
    yield "one frame repeated", replace(exam, pixels=exam.pixels[..., :1].repeat(12, axis=3))
    yield "ungated, 1 beat", ungated(exam, 1, rng)
    yield "ungated, 2.6 beats", ungated(exam, 2.6, rng)
    yield "3 beats in step", replace(exam, pixels=np.tile(exam.pixels, 3))
    for folder in sorted(set((data / "siemens-exam").iterdir()) - {file.parent for file, _ in exam.sources}):
        view = cineseg.read_cine(folder, series=[pydicom.dcmread(next(folder.iterdir())).SeriesNumber])
        yield f"long axis {folder.name}", view
        stack = replace(view, pixels=view.pixels.repeat(5, axis=2), flags=())
        yield f"long axis {folder.name}, as a stack", stack
        yield f"long axis {folder.name}, as a stack without orientation", replace(stack, orientation_known=False)


def report_model(data: Path, model: str) -> None:
    segmenter = cineseg.Segmenter(model)

    def run(name: str, cine: Cine) -> Measures:
        result = measure(segmenter.segment(cine))
        ef = "no EF" if result.lv.ef_percent is None else f"EF {result.lv.ef_percent:.0f}%"
        print(f"{name}: {ef}, ED {result.ed_frame}, ES {result.es_frame}, warnings {sorted(warnings_of(result))}")
        return result

    for case in sorted((data / "sunnybrook").iterdir()):
        cine = cineseg.read_cine(case / "dicom")
        run("{} (experts: ED {}, ES {})".format(case.name, *contoured_frames(case, cine)), cine)
    run("siemens-exam", cineseg.read_cine(data / "siemens-exam"))
    for name, cine in non_cines(data):
        run(name, cine)
    crops = patients(data / "acdc-cine-crops", validation=True)
    results = [run(crop.name, cineseg.read_cine(crop / f"{crop.name}_4d.nii.gz")) for crop in crops]
    print(f"{sum(result.lv.ef_percent is not None for result in results)} of {len(crops)} validation crops give an EF")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", choices=("limits", "experts", "coverage", "models"))
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="tmem_unet")
    args = parser.parse_args()
    if args.task == "limits":
        print("\n".join(f"{name} = {value}" for name, value in derive_limits(args.data / "acdc").items()))
    elif args.task == "experts":
        report_experts(args.data / "acdc")
    elif args.task == "coverage":
        report_coverage(args.data / "acdc")
    else:
        report_model(args.data, args.model)


if __name__ == "__main__":
    main()
