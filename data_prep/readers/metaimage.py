"""MetaImage files, `.mha` and `.mhd`, through SimpleITK."""

from pathlib import Path

import numpy as np

from data_prep.cine import CineError
from data_prep.geometry import LPS_TO_RAS
from data_prep.readers.header_values import unitless_frame_time_ms
from data_prep.readers.limits import check_size, decoding
from data_prep.readers.volume import Volume


def read_metaimage(path: Path) -> Volume:
    import SimpleITK as sitk  # on first use, since it is slow to load

    reader = sitk.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    with decoding(path):
        reader.ReadImageInformation()
        check_size(path, reader.GetSize())
        if reader.GetNumberOfComponents() > 1:
            raise CineError(f"{path}: its voxels are colours or vectors. Export the magnitude images.")
        image = reader.Execute()

    dimension, spacing = image.GetDimension(), np.array(image.GetSpacing())
    steps = np.reshape(image.GetDirection(), (dimension, dimension)) * spacing
    space = min(dimension, 3)
    in_lps = np.eye(4)
    in_lps[:space, :space], in_lps[:space, 3] = steps[:space, :space], image.GetOrigin()[:space]
    frame_time_ms = unitless_frame_time_ms(spacing[3]) if dimension > 3 else None
    return Volume(path, sitk.GetArrayFromImage(image).T, LPS_TO_RAS @ in_lps, frame_time_ms)
