"""The record of a check that would have withheld figures, had the user not overruled it."""

from collections.abc import Iterable

from data_prep.flags import Flag, make_flag


def overruled(code: str, found: str) -> Flag:
    """Takes the place of the flag `code`, which would say that figures are withheld."""
    return make_flag("check_overruled", f"{found} The user overruled this check ({code}).")


def all_overruled(failed_checks: Iterable[Flag]) -> bool:
    """Whether measuring may go on."""
    return all(flag.code == "check_overruled" for flag in failed_checks)
