"""Trains the papers' networks at a compact size and on one budget, and makes the tables and plots of docs/papers.md.

    python -m benchmarks.papers SEQUENCES WORK

SEQUENCES holds labelled cines, such as ACDC with its 4D files. WORK receives a bundle for each network and seed,
`tables.md` and the plots. After a kill, the same command resumes.
"""

import argparse
import sys
from pathlib import Path

from benchmarks.papers.measuring import read_cases
from benchmarks.papers.plots import plot_areas, plot_compression
from benchmarks.papers.runs import complete
from benchmarks.papers.tables import all_tables
from benchmarks.papers.training import Plan
from benchmarks.papers.variants import VARIANTS
from cineseg.workflow.errors import root_cause
from data_prep.cine import CineError


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("must be at least 1")
    return int(text)


def main(command: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sequences", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--networks", nargs="+", choices=VARIANTS, default=list(VARIANTS), metavar="NAME")
    parser.add_argument("--seeds", type=positive, default=2, help="runs of each network")
    parser.add_argument("--epochs", type=positive, default=9)
    parser.add_argument("--steps-per-epoch", type=positive, default=100)
    parser.add_argument("--batch-size", type=positive, default=12)
    parser.add_argument("--learning-rate", type=float, default=0.01)
    parser.add_argument("--patients", default="[05]$", help="regular expression for the held-out patients")
    arguments = parser.parse_args(command)
    budget = arguments.epochs, arguments.steps_per_epoch, arguments.batch_size, arguments.learning_rate
    plan, work = Plan(str(arguments.sequences.resolve()), arguments.patients, *budget), arguments.work
    cases = read_cases(plan.dataset_dir, plan.validation_patients)
    results = complete(work, plan, dict.fromkeys(arguments.networks), arguments.seeds, cases)
    tables = all_tables(results)
    (work / "tables.md").write_text(tables, encoding="utf-8")
    plot_areas(results, cases[0], work / "papers-area.png")
    plot_compression(cases, work / "papers-compression.png")
    print(tables)


if __name__ == "__main__":
    try:
        main()
    except (CineError, RuntimeError) as error:
        if not isinstance(cause := root_cause(error), CineError):
            raise
        sys.exit(str(cause))
