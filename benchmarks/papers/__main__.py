"""Trains the papers' networks at a compact size and on one budget, and makes the tables and plots of docs/papers.md.

    python -m benchmarks.papers DATA WORK [--page docs/papers.md]

DATA holds labelled cines, such as ACDC with its 4D files. WORK receives weights and a result for each network and
seed, `tables.md` and the plots. After a kill, the same command resumes; it needs only WORK's JSON files for that.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.papers.compression import compression
from benchmarks.papers.measuring import read_cases
from benchmarks.papers.page import rewrite_page
from benchmarks.papers.plots import plot_areas, plot_compression
from benchmarks.papers.runs import complete, hold_to_plan, read_results
from benchmarks.papers.tables import all_tables
from benchmarks.papers.training import Plan
from benchmarks.papers.variants import MAIN, VARIANTS
from cineseg.workflow.errors import root_cause
from data_prep.cine import CineError


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main(command: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--networks", nargs="+", choices=VARIANTS, default=list(VARIANTS), metavar="NAME")
    parser.add_argument("--seeds", type=positive, default=2, help="runs of each network that a main claim needs")
    parser.add_argument("--other-seeds", type=positive, default=1, help="runs of each other network")
    parser.add_argument("--epochs", type=positive, default=5)
    parser.add_argument("--steps-per-epoch", type=positive, default=100)
    parser.add_argument("--batch-size", type=positive, default=12)
    parser.add_argument("--learning-rate", type=float, default=0.01)
    parser.add_argument("--patients", default="[05]$", help="regular expression for the held-out patients")
    parser.add_argument("--page", type=Path, help="rewrite this page's tables, and the plots in its images folder")
    parser.add_argument("--no-training", action="store_true", help="only report on the runs that have finished")
    arguments = parser.parse_args(command)
    budget = arguments.epochs, arguments.steps_per_epoch, arguments.batch_size, arguments.learning_rate
    plan, work = Plan(str(arguments.data.resolve()), arguments.patients, *budget), arguments.work
    if arguments.page and not arguments.page.is_file():
        parser.error(f"--page: {arguments.page} is no file")
    cases = read_cases(plan.dataset_dir, plan.validation_patients)
    hold_to_plan(work, plan)
    if not arguments.no_training:
        seeds = {
            name: arguments.seeds if VARIANTS[name] in MAIN else arguments.other_seeds for name in arguments.networks
        }
        complete(work, plan, [(name, seed) for name, count in seeds.items() for seed in range(count)], cases)
    if not (results := read_results(work)):
        raise CineError(f"{work}: no run has finished. Leave out --no-training.")

    kept = compression(cases)
    tables = all_tables(results, plan, kept)
    text = "\n".join(f"## {name}\n\n{table}\n" for name, table in tables.items())
    (work / "tables.md").write_text(text, encoding="utf-8")
    print(text)
    if arguments.page:
        rewrite_page(tables, arguments.page)
    images = arguments.page.parent / "images" if arguments.page else work
    plot_areas(results, cases[0], images / "papers-area.png")
    plot_compression(kept, images / "papers-compression.png")


if __name__ == "__main__":
    try:
        main()
    except (CineError, RuntimeError) as error:
        if not isinstance(cause := root_cause(error), CineError):
            raise
        sys.exit(str(cause))
