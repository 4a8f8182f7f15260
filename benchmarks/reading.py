"""Times reading a DICOM study against a plain pydicom loop over its files, which sorts and checks nothing.

    python benchmarks/reading.py DICOM_FOLDER... [--repeats N]

Times are CPU time, the median of runs made in turn. Each folder is also timed with its images compressed.
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median

import pydicom
from pydicom.uid import JPEGLSLossless

from data_prep.readers import find_studies, read_cine


def compare(title: str, folder: Path, repeats: int) -> None:
    files = find_studies(folder)[0].files
    readers: dict[str, Callable[[], object]] = {
        "pydicom loop": lambda: [pydicom.dcmread(file).pixel_array for file in files],
        "read_cine": lambda: read_cine(folder),
        "find_studies, read": lambda: find_studies(folder)[0].read(),
    }
    seconds: dict[str, list[float]] = {name: [] for name in readers}
    for _ in range(repeats):
        for name, read in readers.items():
            start = time.process_time()
            read()
            seconds[name].append(time.process_time() - start)
    print(f"{title}, {len(files)} files")
    for name, times in seconds.items():
        print(f"  {name:<20}{1000 * median(times):7.0f} ms{median(times) / median(seconds['pydicom loop']):7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=9)
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", module="pydicom")
    for folder in arguments.folders:
        compare(str(folder), folder, arguments.repeats)
        with tempfile.TemporaryDirectory() as copy:
            for number, file in enumerate(find_studies(folder)[0].files):
                dataset = pydicom.dcmread(file)
                dataset.compress(JPEGLSLossless)
                dataset.save_as(Path(copy, str(number)))
            compare(f"{folder} as JPEG-LS", Path(copy), arguments.repeats)


if __name__ == "__main__":
    main()
