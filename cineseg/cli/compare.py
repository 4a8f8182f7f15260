"""`cineseg compare`: any two sets of labels for the same images."""

import argparse
from typing import Any

from cineseg.cli.arguments import add_label_ids, add_sparse_slices, as_usage_error, existing_path, output_folder
from cineseg.cli.evaluate import OUTPUTS


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "compare",
        help="score one set of labels against another",
        description="Scores the labels A against the reference B: a second reader, another program, or automatic "
        f"labels against reviewed ones. Differences are A - B. {OUTPUTS}",
        epilog="A and B are each a results folder, a folder of images and labels, a folder of label files, a "
        "datalist or one label file. What B leaves unlabelled is not scored, and what A leaves out counts as missed, "
        "so give a partly labelled set as B. One results folder given twice compares its automatic labels with "
        "those that were corrected or approved.",
    )
    parser.add_argument("a", type=existing_path, metavar="A", help="the labels to score")
    parser.add_argument("b", type=existing_path, metavar="B", help="the reference")
    parser.add_argument("--out", required=True, type=output_folder, metavar="DIR", help="the folder for the scores")
    for side in "AB":
        add_label_ids(parser, f"--label-ids-{side.lower()}", f"{side}'s files")
    add_sparse_slices(parser, "B's files")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from cineseg.comparison.run import compare
    from cineseg.terminal import complain, counted, printing_the_log
    from cineseg.workflow.scoring.cohort import check_scores_folder

    with as_usage_error():
        check_scores_folder(arguments.out)
    label_ids = (arguments.label_ids_a, arguments.label_ids_b)
    with printing_the_log():
        not_scored = compare(arguments.a, arguments.b, arguments.out, label_ids, arguments.sparse_slices)
    if not_scored:
        complain(f"{counted(len(not_scored), 'study was', 'studies were')} refused, and left out of the scores.")
    return int(bool(not_scored))
