"""`cineseg measure`: the figures and the report again, after a correction."""

import argparse
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cineseg.cli.arguments import add_measuring, add_spacing, existing_path, measuring, output_folder, spacing_mm
from cineseg.terminal import complain, printable

if TYPE_CHECKING:
    from cineseg.studies.decisions import Decision
    from cineseg.studies.job import Outcome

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
        description="Takes in a study's edited labels, and updates its segmentation, measures, report and exports, "
        "and the cohort's table. Every version of the labels stays in the study's history/ folder; measure a file "
        "there to go back to it. A study remembers its options.",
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
    for verb in ("exclude", "include"):
        parser.add_argument(
            f"--{verb}-slice",
            action="append",
            default=[],
            type=int,
            metavar="N",
            help=f"{verb} this slice, counted from 0; may be given more than once",
        )
    parser.add_argument("--ventricle", choices=("lv", "rv"), help="for those slices; by default both")
    parser.add_argument("--phase", choices=("ed", "es"), help="for those slices; by default all frames")
    add_measuring(parser)
    parser.add_argument("--reset", action="store_true", help="forget the options that were given before")
    parser.add_argument("--image", type=existing_path, help="the images, if they have moved or cineseg never saw them")
    parser.add_argument(
        "--out", type=output_folder, metavar="DIR", help="for other files of labels: write results here"
    )
    add_spacing(parser, "other files of labels that have lost them")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from cineseg.measures import summary
    from cineseg.studies.table import write_cohort
    from data_prep.cine import CineError

    studies, files, cohorts = _sort_paths(arguments.paths)
    jobs = _jobs(arguments, studies, files)
    done = 0
    for name, job in jobs:
        try:
            outcome = job()
        except (CineError, OSError) as error:
            complain(f"{name}: {error}")
            continue
        assert outcome.measures is not None
        lines = [outcome.name, *summary(outcome.measures).splitlines(), outcome.message]
        print(*map(printable, filter(None, lines)), sep="\n")
        done += outcome.status == "done"

    if files and arguments.out and arguments.out.is_dir():
        cohorts.add(arguments.out.absolute())
    for cohort in sorted(cohorts):
        for note in (*write_cohort(cohort), f"Updated the table in {cohort}."):
            print(printable(note))
    return int(done < len(jobs))


def _sort_paths(paths: list[Path]) -> tuple[dict[Path, Path | None], list[Path], set[Path]]:
    """Studies' folders with the labels named in each, other files of labels, and those studies' cohorts."""
    from cineseg.studies.layout import TABLE, study_folder_of
    from cineseg.studies.remeasure import measurable_studies

    studies: dict[Path, Path | None] = {}
    files, cohorts = [], set()
    for path in map(Path, map(os.path.abspath, paths)):
        if folder := study_folder_of(path):
            if path != folder and studies.get(folder) not in (None, path):
                raise argparse.ArgumentTypeError(f"{folder}: name one file of labels in it, not two.")
            studies[folder] = studies.get(folder) if path == folder else path
            if (folder.parent / TABLE).exists():  # a folder that was copied out of its cohort gets no table beside it
                cohorts.add(folder.parent)
        elif not path.is_dir():
            files.append(path)
        elif folders := measurable_studies(path):
            studies = dict.fromkeys(folders) | studies
            cohorts.add(path)
        else:
            raise argparse.ArgumentTypeError(f"{path}: holds no results of `cineseg segment`. Name a file of labels.")
    return studies, files, cohorts


def _jobs(
    arguments: argparse.Namespace, studies: dict[Path, Path | None], files: list[Path]
) -> list[tuple[str, Callable[[], "Outcome"]]]:
    """Each study's name and its work."""
    from cineseg.studies.catalogue import Catalogue
    from cineseg.studies.remeasure import measure_file, remeasure
    from data_prep.readers import find_studies

    options = {name: value for name, *_ in OPTIONS.values() if (value := getattr(arguments, name)) is not None}
    image, out, spacing = arguments.image, arguments.out, spacing_mm(arguments)
    if (options or image) and len(studies) + len(files) > 1:
        raise argparse.ArgumentTypeError("--ed, --es, --height, --weight and --image are for one study at a time.")
    is_elsewhere = out and {folder.parent for folder in studies} != {out.absolute()}
    if studies and (spacing or is_elsewhere):
        message = "A study is measured where it is and as it was read: drop --out and --spacing."
        raise argparse.ArgumentTypeError(message)
    options |= measuring(arguments)
    decisions = _decisions(arguments)
    if decisions and (files or len(studies) > 1):
        raise argparse.ArgumentTypeError("--exclude-slice and --include-slice are for one study's folder at a time.")

    jobs: list[tuple[str, Callable[[], Outcome]]] = [
        (
            folder.name,
            partial(remeasure, folder, labels, options, image=image, reset=arguments.reset, decisions=decisions),
        )
        for folder, labels in studies.items()
    ]
    catalogue = Catalogue(out) if out and files else None
    for file in find_studies(files, join_files=False):
        job = partial(measure_file, file, options, image=image, spacing_mm=spacing, catalogue=catalogue)
        jobs.append((file.name, job))
    return jobs


def _decisions(arguments: argparse.Namespace) -> "list[Decision]":
    from cineseg.studies.decisions import Decision

    excluded, included = arguments.exclude_slice, arguments.include_slice
    if both := set(excluded) & set(included):
        raise argparse.ArgumentTypeError(f"slice {min(both)} is both excluded and included. Choose one.")
    if (arguments.ventricle or arguments.phase) and not (excluded or included):
        raise argparse.ArgumentTypeError("--ventricle and --phase go with --exclude-slice or --include-slice.")
    return [Decision(index, index in included, arguments.ventricle, arguments.phase) for index in excluded + included]
