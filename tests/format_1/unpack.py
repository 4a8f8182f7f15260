import tarfile
from pathlib import Path


def unpack(root, *, moved):
    """If `moved`, the paths that the folders remember lead nowhere, as after a move to another machine."""
    with tarfile.open(Path(__file__).with_name("folders.tar.xz")) as archive:
        archive.extractall(root, filter="data")
    for path in () if moved else root.rglob("*.json"):
        path.write_text(path.read_text().replace("/ROOT", root.as_posix()))
    return root
