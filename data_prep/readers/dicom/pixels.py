"""The pixels of a file whose header has been read."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydicom import dcmread, uid
from pydicom.pixels import get_decoder

from data_prep.cine import CineError
from data_prep.readers.dicom.header import PIXEL_OPTIONS, DicomFile
from data_prep.readers.limits import decoding


def read_pixels(file: DicomFile) -> NDArray:
    """Stored values `(frame, row, column)`, decoded without parsing the header again."""
    options: dict[str, Any] = {option: file.header.integer(keyword) for option, keyword in PIXEL_OPTIONS.items()}
    options |= {"number_of_frames": len(file.frames), "photometric_interpretation": "MONOCHROME2"}
    with decoding(file.path):
        decoder = get_decoder(file.syntax)
        if not decoder.is_available:
            raise CineError(
                f'{file.path}: {file.syntax.name} needs a decoder. In the clone, run: pip install ".[jpeg]"'
            )
        if file.syntax == uid.DeflatedExplicitVRLittleEndian:
            data = dcmread(file.path).PixelData
        else:
            with file.path.open("rb") as stream:
                stream.seek(file.pixel_offset)
                data = stream.read()[: file.pixel_length]
        if decoder.is_encapsulated and b"\xfe\xff\xdd\xe0" not in data:  # some decoders fill in what is missing
            raise EOFError("it ends inside its pixels")
        pixels, _ = decoder.as_array(data, pixel_keyword="PixelData", pixel_vr="OW", **options)
        return np.reshape(pixels, (len(file.frames), options["rows"], options["columns"]))
