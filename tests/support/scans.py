"""Small DICOM files, made up for tests."""

import numpy as np
from pydicom import Dataset
from pydicom.uid import CTImageStorage


def item(**attributes):
    dataset = Dataset()
    dataset.update(attributes)
    return dataset


def write_dicom(path, pixels, photometric="MONOCHROME2", dtype=np.int16, **attributes):
    dataset = item(SOPClassUID=CTImageStorage)
    pixels = np.array(pixels, dtype, ndmin=2)
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    dataset.update(attributes)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path
