"""The JSON files of a bundle or its scores, which users edit by hand."""

import json
from pathlib import Path
from typing import Any

from data_prep.cine import CineError


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (OSError, ValueError) as error:
        raise CineError(f"{path}: cannot be read as JSON: {getattr(error, 'strerror', None) or error}.") from error
    if not isinstance(content, dict):
        raise CineError(f"{path}: holds a {type(content).__name__}, where a JSON object was expected.")
    return content


def write_json(content: dict[str, Any], path: Path) -> None:
    path.write_text(json.dumps(content, indent=4) + "\n", encoding="utf-8")
