"""Puts tables into a Markdown page, each between `<!-- table: NAME -->` and `<!-- end -->`."""

import re
from collections.abc import Mapping
from pathlib import Path

from data_prep.cine import CineError
from data_prep.writers import whole_or_nothing

MARKED_TABLE = re.compile(r"<!-- table: (?P<name>[\w-]+) -->\n(?:\n|\|.*\n)*<!-- end -->")


def rewrite_page(tables: Mapping[str, str], page: Path) -> None:
    """The rest of the page stays as it is."""
    text = page.read_text(encoding="utf-8")
    if unmatched := tables.keys() ^ {match["name"] for match in MARKED_TABLE.finditer(text)}:
        raise CineError(
            f"{page}: its markers and the tables differ in {', '.join(sorted(unmatched))}. "
            "Give each table a line <!-- table: NAME --> and a line <!-- end -->, with no other text between them."
        )

    def filled(match: re.Match) -> str:
        return f"<!-- table: {match['name']} -->\n\n{tables[match['name']]}\n\n<!-- end -->"

    with whole_or_nothing(page) as partial:
        partial.write_text(MARKED_TABLE.sub(filled, text), encoding="utf-8")
