"""A text as hashed runs of bytes, which need no vocabulary and survive any spelling."""

import numpy as np
from numpy.typing import NDArray

from headrace.learners.words import plain

Hashes = NDArray[np.uint32]

MAX_BYTES = 3_000
_MASKS = np.array([[0xFF], [0xFFFF], [0xFFFFFF], [0xFFFFFFFF]], np.uint32)
_GOLDEN = np.uint32(0x9E3779B1)


def readable(text: str) -> bytes:
    return (" " + " ".join(plain(text[: MAX_BYTES * 2]).split())).encode(errors="replace")[
        :MAX_BYTES
    ]


def ngrams(text: bytes, salt: int) -> Hashes:
    windows = np.ndarray(len(text), "<u4", text + b"   ", strides=(1,))
    return ((windows & _MASKS) ^ np.uint32(salt)) * _GOLDEN
