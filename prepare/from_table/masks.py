"""Reading the mask files of a task that is scored by Dice."""

import gzip
import io
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from mlebench_hub.common.wording import quote
from mlebench_hub.errors import DataError, UsageError
from mlebench_hub.formats.suffixes import NIFTI, suffix_of

MAX_LABELS = 16  # a picture with more shades than this has blurred edges


def read_mask(path: str, content: bytes) -> NDArray[Any]:
    """0 is the background. A volume has the axes that `load(decode=True)` gives."""
    try:
        return _read_volume(content) if suffix_of(path) in NIFTI else _read_picture(content)
    except ImportError:
        hint = 'Run `pip install "mlebench-hub[decode]"`.'
        raise UsageError("Masks in NIfTI files need nibabel.", hint=hint) from None
    except MemoryError:
        raise
    except Exception as error:  # the decoders have many errors of their own
        raise DataError(
            f"The mask {quote(path)} cannot be read ({type(error).__name__}).",
            hint="Save it as a PNG or TIFF file of one picture, or as a 3D NIfTI volume.",
        ) from None


def as_png(mask: NDArray[Any]) -> bytes:
    """One bit for each pixel, so that it loads as True and False, and shows as white and black."""
    stream = io.BytesIO()
    Image.fromarray(mask != 0).save(stream, "PNG")
    return stream.getvalue()


def _read_picture(content: bytes) -> NDArray[Any]:
    with Image.open(io.BytesIO(content)) as image:
        if getattr(image, "n_frames", 1) > 1:
            raise ValueError("It has several pictures.")
        pixels, is_lossy = np.asarray(image), image.format == "JPEG"
        if image.mode == "P" and not (shown := np.asarray(image.convert("RGB"))).any(axis=2).all():
            pixels = shown  # black is the background, whatever its number in the palette
        if image.mode in ("RGBA", "LA"):  # a transparent pixel is background, of any colour
            colours, alpha = pixels[..., :-1].max(axis=2), pixels[..., -1]
            pixels = alpha if not colours.any() and not alpha.all() else colours * (alpha > 0)
    pixels = pixels.max(axis=2) if pixels.ndim == 3 else pixels
    if is_lossy or (pixels.max() == 255 and len(np.unique(pixels)) > MAX_LABELS):
        return np.asarray(pixels > pixels.max() / 2)
    return pixels


def _read_volume(content: bytes) -> NDArray[Any]:
    import nibabel

    is_gzipped = content.startswith(b"\x1f\x8b")
    image = nibabel.Nifti1Image.from_bytes(gzip.decompress(content) if is_gzipped else content)
    voxels = np.atleast_3d(nibabel.as_closest_canonical(image).dataobj)
    return voxels.transpose(2, 1, 0)[:, ::-1, ::-1]
