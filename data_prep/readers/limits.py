"""What a reader refuses: images too large to be a cine, and files that do not decode."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from data_prep.cine import CineError

MAX_VOXELS = 2**30  # holds 512 x 512 x 30 x 100, or 16,000 frames of 256 x 256
CHUNK_BYTES = 2**20


def check_size(path: Path, shape: Sequence[int]) -> None:
    """Refuses a shape from a header before any memory is taken for it."""
    claim = f"{path}: the header claims {' x '.join(map(str, shape))} voxels"
    if min(shape, default=0) < 1:
        raise CineError(f"{claim}, which is no image. Export it again.")
    if math.prod(map(int, shape)) > MAX_VOXELS:
        raise CineError(f"{claim}, over the limit of {MAX_VOXELS:,}. If that is true, split it in time.")


def read_claimed_bytes(file: BinaryIO, claimed: int) -> bytearray:
    """Takes memory only as the data arrives, since a header may claim far more than its file holds."""
    data = bytearray()
    while len(data) < claimed:
        chunk = file.read(min(CHUNK_BYTES, claimed - len(data)))
        if not chunk:
            raise EOFError(f"it holds {len(data):,} of the {claimed:,} bytes that its header claims")
        data += chunk
    return data


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Turns whatever a format's library raises over damaged bytes into one line that names the file."""
    try:
        yield
    except (CineError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, FileNotFoundError) or (isinstance(error, OSError) and error.filename):
            reason = error.strerror or "no such file, or no access"
            raise CineError(f"{path}: cannot be opened ({reason}). Check its permissions or its link.") from error
        reason = " ".join(str(error).split())[:200] or type(error).__name__
        raise CineError(f"{path}: truncated or corrupt ({reason}). Copy or export it again.") from error
