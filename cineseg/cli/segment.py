"""`cineseg segment`: one study or a cohort."""

import argparse
import shutil
import sys
from collections import Counter
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cineseg.cli.arguments import (
    add_device,
    add_inputs,
    add_measuring,
    add_model,
    add_series,
    add_spacing,
    as_usage_error,
    existing_path,
    measuring,
    output_folder,
    spacing_mm,
)
from cineseg.cli.console import as_a_command, showing_notices
from cineseg.cli.extras import require_extra
from cineseg.cli.model import ModelLoader, open_model
from cineseg.output_formats import FORMATS
from cineseg.terminal import counted, for_the_shell, printable

if TYPE_CHECKING:
    from cineseg.studies.job import Options, Outcome, Segments
    from cineseg.studies.ranks import Ranks
    from cineseg.studies.sheet import Sheet
    from data_prep.readers import Study

DONE = ("segmented", "segmented with warnings", "updated", "already done")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "segment",
        help="segment and measure one study or many",
        description="Writes DIR/<study>/segmentation.nii.gz, measures.json and report.html, and DIR/measures.csv "
        "with a row a study. Run it again to resume: what is up to date is skipped, and corrections are kept. A study "
        "remembers its --series, --spacing, --trust-view and --whole-slices.",
    )
    add_inputs(parser)
    parser.add_argument("--out", required=True, type=output_folder, metavar="DIR", help="the folder for the results")
    add_model(parser)
    add_device(parser)
    titles = ", ".join(f"{output_format.title} ({name})" for name, output_format in FORMATS.items())
    parser.add_argument(
        "--format",
        action="append",
        default=[],
        choices=FORMATS,
        help=f"also write any of: {titles}; may be given more than once",
    )
    add_series(parser)
    add_spacing(parser, "files that have lost them")
    add_measuring(parser)
    parser.add_argument(
        "--ids", type=existing_path, metavar="CSV", help="rename studies: rows of study name and new id"
    )
    parser.add_argument(
        "--sheet",
        type=existing_path,
        metavar="CSV",
        help="a row a study, in columns headed study and any of id, height, weight, spacing, series, ed and es",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    for name in arguments.format:
        if requires := FORMATS[name].requires:
            require_extra(FORMATS[name].title, *requires)
    spacing = spacing_mm(arguments)
    load = open_model(arguments)
    from cineseg.studies.job import Options
    from cineseg.studies.state import ReadOptions

    options = Options(arguments.out, arguments.format, ReadOptions(arguments.series, spacing), measuring(arguments))
    return segment_cohort(arguments.inputs, options, load, arguments.ids, arguments.sheet)


def segment_cohort(
    inputs: list[Path],
    options: "Options",
    load: "Callable[[], Segments]",
    ids_file: Path | None = None,
    sheet_file: Path | None = None,
) -> int:
    from tqdm import tqdm

    from cineseg.studies.layout import INDEX, TABLE
    from cineseg.studies.ranks import Ranks
    from cineseg.studies.table import write_cohort
    from cineseg.workflow.result_folders import check_free_for_segment
    from data_prep.cine import CineError

    out = options.out
    tally: Counter[str] = Counter()
    with Ranks() as ranks, showing_notices():
        with as_usage_error():
            check_free_for_segment(out)
            studies, sheet = ranks.once(lambda: _find_studies(inputs, out, ids_file, sheet_file))
        options = replace(options, ids=sheet.ids, by_study=sheet.values)
        out.mkdir(parents=True, exist_ok=True)
        alone = len(studies) == 1
        interval_s = 0.1 if sys.stderr.isatty() else 30
        hidden = alone or ranks.rank > 0
        progress = tqdm(total=len(studies[ranks.share]), unit="study", disable=hidden, mininterval=interval_s)
        try:
            with progress, closing(_outcomes(studies, options, load, ranks)) as outcomes:
                for outcome in outcomes:
                    tally[_kind(outcome)] += 1
                    if text := _describe(outcome, alone):
                        tqdm.write(text, file=sys.stdout if outcome.status == "done" else sys.stderr)
                    progress.update()
        except (KeyboardInterrupt, argparse.ArgumentTypeError, CineError):
            if ranks.count == 1:
                write_cohort(out)
            raise
        tally = sum(ranks.gather(tally), Counter())
        notes = ranks.once(lambda: write_cohort(out))

    done = sum(tally[kind] for kind in DONE)
    if ranks.rank == 0:
        for note in notes:
            print(printable(note))
        if not alone:
            tally["not reached"] = len(studies) - tally.total()
            counts = ", ".join(f"{count} {kind}" for kind, count in tally.items() if count)
            print(f"{len(studies)} studies: {counts}.")
            print(printable(f"Table: {out / TABLE}   Overview: {out / INDEX}"))
        elif done:
            print(printable(f"Results: {out / outcome.name}   Open report.html there in a browser."))
        if done:
            print(printable(f"To check, correct and approve: {for_the_shell(_program(), 'review', str(out))}"))
    return int(done < len(studies))


def _outcomes(
    studies: "list[Study]", options: "Options", load: "Callable[[], Segments]", ranks: "Ranks"
) -> "Generator[Outcome, None, None]":
    """From a process for each core where that pays, unless `torchrun` has started the processes already."""
    from cineseg.inference.process import usable_cores
    from cineseg.studies.pipeline import run_studies
    from cineseg.studies.processes import COMPILED_PROCESS_MB, MIN_STUDIES, MONAI_PROCESS_MB, run_in_processes
    from cineseg.studies.workers import CORES_OF_ONE_PROCESS, process_count

    cores = usable_cores()
    has_cores_to_spare = ranks.count == 1 and len(studies) >= MIN_STUDIES and cores > CORES_OF_ONE_PROCESS
    if not has_cores_to_spare or not isinstance(load, ModelLoader):
        return run_studies(studies, options, load, ranks.share)

    segmenter = load.segmenter()  # so that it is compiled once for all
    process_mb = COMPILED_PROCESS_MB if segmenter.is_compiled else MONAI_PROCESS_MB
    processes = min(len(studies), process_count(cores, process_mb))
    if processes == 1 or not segmenter.runs_on_cpu:
        return run_studies(studies, options, lambda: segmenter)
    return run_in_processes(studies, options, load.segmenter, as_a_command, processes, cores)


def _program() -> str:
    """As the user can run it, since `make demo` leaves its environment off the PATH, which may hold another cineseg."""
    script, on_path = Path(sys.argv[0]), shutil.which("cineseg")
    is_on_path = on_path is not None and Path(on_path).resolve().parent == script.resolve().parent
    return sys.argv[0] if script.stem == "cineseg" and not is_on_path else "cineseg"


def _find_studies(
    inputs: list[Path], out: Path, ids_file: Path | None, sheet_file: Path | None
) -> "tuple[list[Study], Sheet]":
    """The studies, and what the user's CSV files say of them."""
    from cineseg.inference.process import usable_cores
    from cineseg.studies.ids import check_ids_are_free, read_ids
    from cineseg.studies.layout import is_output
    from cineseg.studies.sheet import Sheet, read_sheet
    from cineseg.studies.workers import search_on_cores
    from data_prep.readers import find_studies

    label_files: list[Path] = []
    on_cores = partial(search_on_cores, usable_cores(), as_a_command)
    studies = find_studies(inputs, ignore=is_output, on_label_file=label_files.append, run_all=on_cores)
    sheet = read_sheet(sheet_file, studies) if sheet_file else Sheet()
    if ids_file and sheet.ids:
        raise argparse.ArgumentTypeError(f"{sheet_file}: has a column of ids. Remove it, or drop --ids.")
    if ids_file:
        sheet = replace(sheet, ids=read_ids(ids_file, studies))
    check_ids_are_free(sheet.ids, studies, out)
    for note in sheet.notes:
        print(printable(note))
    if label_files:
        count = counted(len(label_files), "label file", "label files")
        print(printable(f"Skipped {count}, such as {label_files[0]}."))
    return studies, sheet


def _kind(outcome: "Outcome") -> str:
    if outcome.status != "done":
        return "with no heart" if outcome.status == "no_heart" else outcome.status
    if not outcome.measures:
        return "already done"
    if not outcome.segmented:
        return "updated"
    has_warnings = any(flag.severity == "warning" for flag in outcome.measures.flags)
    return "segmented with warnings" if has_warnings else "segmented"


def _describe(outcome: "Outcome", alone: bool) -> str:
    """A lone study's figures; in a cohort, only what needs attention."""
    from cineseg.measures import summary

    name, message = printable(outcome.name), printable(outcome.message)
    if alone and outcome.measures:
        series = ",".join(map(str, outcome.measures.made_by["series"]))
        title = f"{name}, series {series}" if series else name
        return "\n".join(filter(None, [title, summary(outcome.measures), message]))
    if outcome.status != "done":
        return f"cineseg: {message}" if alone else f"{name} {outcome.status}: {message}"
    if message:
        return f"{name}: {message}"
    return f"{name}: already done." if alone else ""
