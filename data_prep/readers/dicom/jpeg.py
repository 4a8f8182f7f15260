"""A pydicom decoder for the JPEG family, on imagecodecs.

pydicom's own choices for JPEG lossless are GDCM, which aborts the process on some corrupt files and would take a whole
cohort with it, and a library under the GPL. pydicom asks a plug-in's module for `is_available` and
`DECODER_DEPENDENCIES`.
"""

from functools import cache
from importlib.util import find_spec

from pydicom import uid
from pydicom.pixels.decoders.base import Decoder, DecodeRunner

CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "jpeg2k_decode"),
    **dict.fromkeys((uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL, uid.HTJ2K), "jpeg2k_decode"),
}
DECODER_DEPENDENCIES = dict.fromkeys(CODECS, ("imagecodecs",))
MAX_BYTES_PER_PIXEL = 4


def is_available(syntax: str) -> bool:
    return syntax in CODECS and find_spec("imagecodecs") is not None


@cache
def decoder_for(syntax: uid.UID) -> Decoder:
    """A decoder of our own, so that those which pydicom gives the rest of the program stay as they are."""
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, decode_frame.__name__))
    return decoder


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    import imagecodecs

    decode = getattr(imagecodecs, CODECS[runner.transfer_syntax])
    # Left to itself, the codec would take as much memory as a damaged JPEG header claims.
    image = decode(data, out=bytearray(runner.rows * runner.columns * MAX_BYTES_PER_PIXEL))
    if image.shape != (runner.rows, runner.columns):
        raise ValueError(f"it holds an image of {image.shape}")
    return image.astype(runner.pixel_dtype).tobytes()
