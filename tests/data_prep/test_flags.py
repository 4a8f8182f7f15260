import ast
from pathlib import Path

import pytest

from data_prep.flags import REGISTRY, Flag, make_flag

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def calls():
    """Every call in the product's source, with its file and the name that it calls."""
    files = [file for package in ("cineseg", "custom_networks", "data_prep") for file in (ROOT / package).rglob("*.py")]
    return [
        (file.relative_to(ROOT).as_posix(), ast.unparse(node.func).rpartition(".")[2], node)
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.Call)
    ]


def test_a_message_says_what_was_found_what_it_affects_and_what_to_do():
    message = "Slice 4 is empty. Its volume is too low there. Check that slice, and correct its contours."
    assert make_flag("gap", "Slice 4 is empty.", slice=4, frame=2) == Flag("gap", "warning", message, 4, 2)


@pytest.mark.parametrize(
    ("code", "severity", "error"),
    [("gaps", None, "not a flag code"), ("gap", "note", "must be warning"), ("no_rv", None, "note or warning")],
)
def test_an_unregistered_code_or_severity_is_refused(code, severity, error):
    with pytest.raises(ValueError, match=error):
        make_flag(code, "Found.", severity=severity)


def test_a_stored_flag_loads_with_its_own_wording():
    message = "Clean-up removed 21% of the LV or the heart in frame 3. Check its base."
    stored = {"code": "much_cleaned", "severity": "warning", "message": message, "slice": None, "frame": 3}
    assert Flag.from_dict(stored) == Flag("much_cleaned", "warning", message, frame=3)


def test_the_table_in_the_docs_is_the_registry():
    lines = (ROOT / "docs" / "flags.md").read_text(encoding="utf-8").splitlines()
    rows = [line.strip("| ").split(" | ") for line in lines if line.startswith("| `")]
    documented = [(code, severity, effect, advice) for code, severity, _, effect, advice in rows]
    registered = [
        (f"`{code}`", " or ".join(entry.severities), entry.effect, entry.advice) for code, entry in REGISTRY.items()
    ]
    assert sorted(documented) == sorted(registered)


def test_the_codes_that_are_raised_are_those_that_are_registered(calls):
    raised = {ast.literal_eval(node.args[0]) for _, name, node in calls if name == "make_flag"}
    assert raised == set(REGISTRY)


def test_no_flag_is_made_outside_the_registry(calls):
    assert {file for file, name, _ in calls if name == "Flag"} == {"data_prep/flags.py"}
