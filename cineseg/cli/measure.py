"""`cineseg measure`: the figures and the report again, after a correction."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cineseg.cli.arguments import existing_path, output_folder
from cineseg.cli.segment import SPACING_RANGE_MM
from cineseg.cli.terminal import complain, printable

if TYPE_CHECKING:
    from cineseg.measures import Measures

OPTIONS = {
    "--ed": ("ed_frame", int, "FRAME", "the end-diastolic frame, counted from 0"),
    "--es": ("es_frame", int, "FRAME", "the end-systolic frame, counted from 0"),
    "--height": ("height_cm", float, "CM", "the patient's height, for indexed values"),
    "--weight": ("weight_kg", float, "KG", "the patient's weight, for indexed values"),
}


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "measure",
        help="measure a corrected segmentation, and update its report",
        description="Measures labels as they are on disk, and updates measures.json, report.html and the cohort's "
        "table. The labels are never changed. A study remembers its --ed, --es, --height and --weight.",
    )
    parser.add_argument(
        "paths",
        nargs="+",
        type=existing_path,
        metavar="PATH",
        help="a study's folder, labels within it, the folder of a whole cohort, or any other file of labels",
    )
    for flag, (name, kind, metavar, text) in OPTIONS.items():
        parser.add_argument(flag, dest=name, type=kind, metavar=metavar, help=text)
    parser.add_argument("--reset", action="store_true", help="forget the options that were given before")
    parser.add_argument("--image", type=existing_path, help="the images, if they have moved or cineseg never saw them")
    parser.add_argument(
        "--out", type=output_folder, metavar="DIR", help="for other files of labels: write results here"
    )
    parser.add_argument(
        "--spacing",
        nargs=3,
        type=float,
        metavar=("X", "Y", "SLICE"),
        help="for other files of labels: pixel size and slice distance in mm, if the file has lost them",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from cineseg.measures import summary
    from cineseg.studies.table import write_cohort
    from data_prep.cine import CineError

    jobs, cohorts = _plan(arguments)
    done = 0
    for name, job in jobs:
        try:
            print(printable(name), *map(printable, summary(job()).splitlines()), sep="\n")
            done += 1
        except CineError as error:
            complain(f"{name}: {error}")
    for cohort in sorted(cohorts) if done else ():
        for path in write_cohort(cohort):
            print(printable(f"An edited table or index is kept as {path}."))
        print(printable(f"Updated the measures, reports and table in {cohort}."))
    return int(done < len(jobs))


def _plan(arguments: argparse.Namespace) -> tuple[list[tuple[str, Callable[[], "Measures"]]], set[Path]]:
    """Each study's name and its work, and the cohorts whose tables that changes."""
    from cineseg.studies.plan import plan
    from cineseg.studies.record import SEGMENTATION
    from cineseg.studies.remeasure import measure_file, remeasure, study_folder
    from cineseg.studies.table import TABLE, records_in
    from data_prep.readers import find_studies

    ours, files = {}, []
    for path in map(Path, map(os.path.abspath, arguments.paths)):
        if folder := study_folder(path):
            ours[folder] = path
        elif not path.is_dir():
            files.append(path)
        elif folders := [folder for folder, _ in records_in(path) if (folder / SEGMENTATION).exists()]:
            ours |= {folder: folder for folder in folders}
        else:
            raise argparse.ArgumentTypeError(f"{path}: holds no results of `cineseg segment`. Name a file of labels.")

    options = {name: value for name, *_ in OPTIONS.values() if (value := getattr(arguments, name)) is not None}
    image, out, spacing_mm = arguments.image, arguments.out, arguments.spacing and tuple(arguments.spacing)
    if (options or image) and len(ours) + len(files) > 1:
        raise argparse.ArgumentTypeError("--ed, --es, --height, --weight and --image are for one study at a time.")
    if ours and (spacing_mm or (out and {folder.parent for folder in ours} != {Path(out).absolute()})):
        raise argparse.ArgumentTypeError(
            "A study is measured where it is and as it was read: drop --out and --spacing."
        )
    if not all(SPACING_RANGE_MM[0] <= step <= SPACING_RANGE_MM[1] for step in spacing_mm or ()):
        raise argparse.ArgumentTypeError("--spacing takes millimetres, such as 1.4 1.4 10.")

    jobs: list[tuple[str, Callable[[], Measures]]] = [
        (folder.name, partial(remeasure, path, options, image=image, reset=arguments.reset))
        for folder, path in ours.items()
    ]
    for study in plan(files, out) if out else find_studies(files):
        jobs.append((study.name, partial(measure_file, study, options, image=image, spacing_mm=spacing_mm, out=out)))
    # A study's folder that was copied out of its cohort gets no table beside it.
    cohorts = {folder.parent for folder in ours if (folder.parent / TABLE).exists()}
    return jobs, cohorts | ({out} if out and files else set())
