"""Sound: a WAV file is a table with a column for each channel."""

import io
import struct
import warnings

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.records import Floats
from neurosil.files.source import Source


def is_wav(content: bytes) -> bool:
    return content[:4] in (b"RIFF", b"RIFX", b"RF64") and content[8:12] == b"WAVE"


def read_wav(source: Source, content: bytes) -> tuple[int, Floats]:
    """The sample rate, and a row per sample on a full scale of 1, whatever the file's word length."""
    from scipy.io import wavfile  # slow to import

    try:
        with warnings.catch_warnings(action="ignore", category=wavfile.WavFileWarning):  # about chunks of metadata
            rate, codes = wavfile.read(io.BytesIO(content))
    except (ValueError, TypeError, EOFError, ArithmeticError, UnboundLocalError, MemoryError, struct.error) as error:
        raise InputError(f"{source} is a damaged or compressed WAV file. Save it as PCM or floating point.") from error
    if not codes.size or not np.isfinite(codes).all():
        raise InputError(f"{source} has no samples, or some that are not finite.")
    scale = 1.0 if codes.dtype.kind == "f" else 2.0 ** (8 * codes.dtype.itemsize - 1)
    return rate, codes.reshape(len(codes), -1).astype(float) / scale - (codes.dtype.kind == "u")


def wav_bytes(rate: int, samples: Floats) -> bytes:
    """16-bit PCM. Separation cannot know how loud a source was, so each channel peaks at 90% of full scale."""
    from scipy.io import wavfile

    peaks, file = np.abs(samples).max(axis=0), io.BytesIO()
    wavfile.write(file, rate, np.rint(0.9 * 32767 * samples / np.where(peaks > 0, peaks, 1)).astype(np.int16))
    return file.getvalue()
