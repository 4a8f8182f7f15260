"""Text for the terminal. A name from a file stays text there: control characters are shown, not obeyed."""

import sys


def printable(text: str) -> str:
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def complain(message: str) -> None:
    print(f"cineseg: {printable(message)}", file=sys.stderr)


def counted(count: int, one: str, many: str) -> str:
    return f"{count} {one if count == 1 else many}"
