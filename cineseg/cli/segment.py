"""`cineseg segment`: one study or a cohort."""

import argparse
import gc
import math
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cineseg.cli.arguments import add_inputs, add_model, existing_path, output_folder
from cineseg.cli.extras import require_extra
from cineseg.cli.terminal import counted, printable

if TYPE_CHECKING:
    from cineseg.studies.job import Options, Outcome
    from cineseg.studies.pipeline import Segments

FORMATS = ("seg-nrrd", "dicom-seg", "image")
SPACING_RANGE_MM = (0.05, 50.0)


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "segment",
        help="segment and measure one study or many",
        description="Writes DIR/<study>/segmentation.nii.gz, measures.json and report.html, and DIR/measures.csv "
        "with a row a study. Run it again to carry on: what is up to date, or was edited, is left as it is.",
    )
    add_inputs(parser)
    parser.add_argument("--out", required=True, type=output_folder, metavar="DIR", help="the folder for the results")
    add_model(parser)
    parser.add_argument(
        "--format",
        action="append",
        default=[],
        choices=FORMATS,
        help="also write 3D Slicer's .seg.nrrd, DICOM SEG, or the images as NIfTI; may be given more than once",
    )
    parser.add_argument(
        "--spacing",
        nargs=3,
        type=_millimetres,
        metavar=("X", "Y", "SLICE"),
        help="pixel size and slice distance in mm, for files that have lost them",
    )
    parser.add_argument(
        "--ids", type=existing_path, metavar="CSV", help="rename studies: rows of study name and new id"
    )
    parser.set_defaults(run=run)


def _millimetres(text: str) -> float:
    value = math.nan
    with suppress(ValueError):
        value = float(text)
    if not SPACING_RANGE_MM[0] <= value <= SPACING_RANGE_MM[1]:
        raise argparse.ArgumentTypeError(f"{text!r} is no spacing in millimetres, such as 1.4")
    return value


@contextmanager
def as_wrong_call() -> Iterator[None]:
    from data_prep.cine import CineError

    try:
        yield
    except CineError as error:
        raise argparse.ArgumentTypeError(str(error)) from error


def open_model(model: str) -> "Callable[[], Segments]":
    """Checks the model's name now, and leaves the slow loading for later."""
    import cineseg
    from cineseg.models import find_bundle

    with as_wrong_call():
        find_bundle(model)

    @as_wrong_call()
    def load() -> "Segments":
        # Importing MONAI makes a great many lasting objects, which the collector would search again and again.
        gc.disable()
        try:
            return cineseg.Segmenter(model)
        finally:
            gc.freeze()
            gc.enable()

    return load


def run(arguments: argparse.Namespace) -> int:
    if "dicom-seg" in arguments.format:
        require_extra("DICOM SEG", "dicom-seg", "highdicom")
    load = open_model(arguments.model)
    from cineseg.studies.job import Options

    spacing_mm = tuple(arguments.spacing) if arguments.spacing else None
    options = Options(arguments.out, arguments.format, arguments.series, spacing_mm)
    return segment_cohort(arguments.inputs, options, load, arguments.ids)


def segment_cohort(
    inputs: list[Path], options: "Options", load: "Callable[[], Segments]", ids: Path | None = None
) -> int:
    from tqdm import tqdm

    from cineseg.studies.pipeline import run_studies
    from cineseg.studies.plan import plan
    from cineseg.studies.ranks import Ranks
    from cineseg.studies.table import INDEX, TABLE, write_cohort

    out, label_files = options.out, list[Path]()
    tally: Counter[str] = Counter()
    with Ranks() as ranks:
        with as_wrong_call():
            studies = ranks.once(lambda: plan(inputs, out, ids, label_files.append))
        if label_files:
            count = counted(len(label_files), "label file", "label files")
            print(printable(f"Passed over {count}, such as {label_files[0]}."))
        out.mkdir(parents=True, exist_ok=True)
        share, alone = studies[ranks.rank :: ranks.count], len(studies) == 1
        interval_s = 0.1 if sys.stderr.isatty() else 30
        progress = tqdm(total=len(share), unit="study", disable=alone or ranks.rank > 0, mininterval=interval_s)
        try:
            with progress, closing(run_studies(share, options, load)) as outcomes:
                for outcome in outcomes:
                    tally[_kind(outcome)] += 1
                    if text := _describe(outcome, alone):
                        tqdm.write(text, file=sys.stdout if outcome.status == "done" else sys.stderr)
                    progress.update()
        except KeyboardInterrupt:
            if ranks.count == 1:
                write_cohort(out)
            raise
        tally = sum(ranks.gather(tally), Counter())
        moved = ranks.once(lambda: write_cohort(out))
    done = tally["segmented"] + tally["segmented with warnings"] + tally["already done"]
    if ranks.rank == 0:
        for path in moved:
            print(printable(f"A file that cineseg did not write was in the way, and is now {path}."))
        if not alone:
            tally["not reached"] = len(studies) - tally.total()
            print(f"{len(studies)} studies: " + ", ".join(f"{count} {kind}" for kind, count in (+tally).items()) + ".")
            print(printable(f"Table: {out / TABLE}   Overview: {out / INDEX}"))
        elif done:
            print(printable(f"Results: {out / studies[0].name}   Open report.html there in a browser."))
    return int(done < len(studies))


def _kind(outcome: "Outcome") -> str:
    if outcome.status != "done":
        return outcome.status
    if not outcome.measures:
        return "already done"
    warned = any(flag.severity == "warning" for flag in outcome.measures.flags)
    return "segmented with warnings" if warned else "segmented"


def _describe(outcome: "Outcome", alone: bool) -> str:
    """A lone study's figures; in a cohort, only what needs attention."""
    from cineseg.measures import summary

    name, message = printable(outcome.name), printable(outcome.message)
    if outcome.status != "done":
        return f"cineseg: {message}" if alone else f"{name} {outcome.status}: {message}"
    if not alone:
        return f"{name}: {message}" if message else ""
    if not outcome.measures:
        return f"{name}: {message or 'already done.'}"
    series = ",".join(map(str, outcome.measures.made_by["series"]))
    return "\n".join(filter(None, [f"{name}, series {series}" if series else name, summary(outcome.measures), message]))
