"""`cineseg figure`: a picture of a study's current labels."""

import argparse
from pathlib import Path
from typing import Any

from cineseg.cli.arguments import existing_path
from cineseg.terminal import printable

STILL_SUFFIXES, MOVIE_SUFFIX = (".png", ".svg", ".pdf"), ".gif"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "figure",
        help="write a montage, curves, bull's-eye or movie of a study",
        description="Draws a study's current labels for a paper or a talk. A .gif is a movie of all slices.",
    )
    parser.add_argument("study", type=existing_path, metavar="STUDY", help="a study's folder")
    parser.add_argument("--out", required=True, type=Path, metavar="FILE", help="ends in .png, .svg, .pdf or .gif")
    parser.add_argument(
        "--show", choices=("montage", "curves", "bulls-eye"), default="montage", help="default: montage"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    path, suffix = arguments.out, arguments.out.suffix.lower()
    if suffix not in (*STILL_SUFFIXES, MOVIE_SUFFIX):
        raise argparse.ArgumentTypeError(f"{path}: the name of a figure ends in .png, .svg, .pdf or .gif.")
    if suffix == MOVIE_SUFFIX and arguments.show != "montage":
        raise argparse.ArgumentTypeError(
            f"a .gif is a movie of the images. For {arguments.show}, use .png, .svg or .pdf."
        )
    from cineseg.report.figure import write_figure, write_movie
    from cineseg.studies import StudyFolder
    from cineseg.studies.layout import STATE
    from data_prep.cine import CineError

    if not (arguments.study / STATE).exists():
        raise argparse.ArgumentTypeError(f"{arguments.study}: is not a study's folder. Name one in a results folder.")
    study = StudyFolder(arguments.study)
    if study.state.current is None or study.changed_places():
        raise CineError(f"{study.path}: its labels are edited, old or missing. Run `cineseg measure` on it first.")
    segmentation = study.read_segmentation(study.read_images().cine)
    if suffix == MOVIE_SUFFIX:
        write_movie(segmentation, study.measure(segmentation), path)
    else:
        write_figure(segmentation, study.measure(segmentation), path, arguments.show)
    print(printable(f"Wrote {path}."))
    return 0
