from pathlib import Path

import pytest

from data_prep.flags import REGISTRY, Flag, make_flag

ROOT = Path(__file__).parents[2]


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
