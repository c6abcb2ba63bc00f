"""What the end of a file's name says about it."""

import re

PICTURES = (".bmp", ".gif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
NIFTI = (".nii", ".nii.gz")
DICOM = (".dcm", ".dicom", ".ima")
AUDIO = (".aif", ".aiff", ".flac", ".mp3", ".ogg", ".wav")


def suffix_of(path: str) -> str:
    """In lower case, and with both parts of `.nii.gz`. A number after a point is no suffix."""
    found = re.search(r"(\.[a-z]{2,5}(?=\.gz$))?\.[a-z][a-z0-9]{0,6}$", path.lower())
    return found[0] if found else ""
