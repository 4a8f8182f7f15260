"""A pydicom decoder plug-in for the JPEG family, on imagecodecs.

pydicom's own choices for JPEG lossless are GDCM, which aborts the process on some corrupt files and would take a whole
cohort with it, and a library under the GPL.
"""

from importlib.util import find_spec

from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

PLUGIN = "cineseg"
CODECS = {
    **dict.fromkeys(uid.JPEGTransferSyntaxes, "jpeg8_decode"),
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "jpegls_decode"),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), "jpeg2k_decode"),
}
DECODER_DEPENDENCIES = dict.fromkeys(CODECS, ("imagecodecs",))


def is_available(syntax: str) -> bool:
    return syntax in CODECS and find_spec("imagecodecs") is not None


def decode_frame(data: bytes, runner: DecodeRunner) -> bytes:
    import imagecodecs

    image = getattr(imagecodecs, CODECS[runner.transfer_syntax])(data)
    if image.shape != (runner.rows, runner.columns):
        raise ValueError(f"it holds an image of {image.shape}")
    return image.astype(runner.pixel_dtype).tobytes()


for _syntax in CODECS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, "decode_frame"))
