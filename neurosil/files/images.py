"""Pictures from image files."""

import io
import re
import warnings
from pathlib import Path

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.records import Floats
from neurosil.files.source import read_bytes

MAX_PIXELS = 25_000_000
SUFFIXES = (".png", ".bmp", ".gif", ".jpg", ".jpeg", ".pbm", ".pgm", ".ppm", ".tif", ".tiff", ".webp")
_FORMATS = ("PNG", "BMP", "GIF", "JPEG", "PPM", "TIFF", "WEBP")


def read_grey(path: Path) -> Floats:
    """Grey levels from 0 to 255. What is transparent is white."""
    from PIL import Image, ImageOps

    content = read_bytes(path)
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(content), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise Image.DecompressionBombError
            image = ImageOps.exif_transpose(opened)
            if image.mode.startswith("I"):
                return np.asarray(np.asarray(image) / 257, float)
            paper = Image.new("RGBA", image.size, "white")
            return np.asarray(Image.alpha_composite(paper, image.convert("RGBA")).convert("L"), float)
    except Image.DecompressionBombError:
        raise InputError(f"{path} has more pixels than the limit of {MAX_PIXELS:,}.") from None
    except (OSError, ValueError, SyntaxError, TypeError, OverflowError) as error:
        raise InputError(f"Cannot read {path} as an image: it is damaged, or is not one.") from error


def image_files(folder: Path) -> list[Path]:
    """In the order that a file manager shows: 2 comes before 10."""

    def order(path: Path) -> list[str | int]:
        return [int(part) if k % 2 else part for k, part in enumerate(re.split("([0-9]+)", path.stem.casefold()))]

    try:
        found = sorted(path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES and path.name[0] != ".")
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from error
    if not found:
        raise InputError(f"{folder} is a folder with no images in it ({', '.join(SUFFIXES)}).")
    return sorted(found, key=order)
