"""Feature hashing of words and byte n-grams, which needs no vocabulary and survives misspelling."""

import re
from itertools import repeat
from math import sqrt
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from headrace.learners.text.words import plain, words

# One mask for each length of n-gram, from one byte to four.
_NGRAM_MASKS = np.array([[0xFF], [0xFFFF], [0xFFFFFF], [0xFFFFFFFF]], np.uint32)
_GOLDEN_RATIO = np.array(0x9E3779B1, np.uint32)
_WORDS_SHARE = 0.85
_CHUNK = re.compile(rb"\s*\S+")


def name_hash(name: str) -> int:
    return crc32(name.encode(errors="replace"))


class HashedText:
    """The 32-bit hashes of a text's words and n-grams, and the value that each one has.

    Words and n-grams are each L2-normalised, so a long text weighs no more than a short one.
    """

    def __init__(self, column: str, text: str, max_length: int) -> None:
        self.column = column
        salt = name_hash(f"{column}:")
        size = f"(under {1 << len(text).bit_length()} characters)"
        text = plain(text[:max_length])

        self.words = [*dict.fromkeys(words(text)), size]
        self.word_hashes = list(map(crc32, map(str.encode, self.words), repeat(salt)))
        self.word_value = _WORDS_SHARE / sqrt(len(self.words))

        self._bytes = f" {text} ".encode()[: max_length + 2]
        # Overlapping four-byte numbers, one starting at each byte.
        windows = np.ndarray(len(self._bytes), "<u4", self._bytes + b"   ", 0, (1,))
        self._ngrams = ((windows & _NGRAM_MASKS) ^ salt) * _GOLDEN_RATIO
        self.ngram_hashes = _distinct(self._ngrams)
        self.ngram_value = 1 / sqrt(len(self.ngram_hashes))

    def by_word(self, weights: NDArray[np.float64]) -> dict[str, float]:
        """Share out the weights of `word_hashes` and then `ngram_hashes` among the text's words."""
        of_words, of_ngrams = np.split(weights, [len(self.words)])
        shares = dict(zip(self.words, of_words.tolist(), strict=True))
        ngrams = np.searchsorted(self.ngram_hashes, self._ngrams)
        by_byte = (of_ngrams / np.bincount(ngrams.ravel()))[ngrams].sum(axis=0)
        trimmed = self._bytes.rstrip()
        shares[self.words[-1]] += float(by_byte[len(trimmed) :].sum())
        for chunk in _CHUNK.finditer(trimmed):
            written = chunk[0].decode(errors="ignore").strip()
            found = words(written) or [written]
            share = float(by_byte[chunk.start() : chunk.end()].sum()) / len(found)
            for word in found:
                shares[word] = shares.get(word, 0.0) + share
        return {f"{self.column}:{word}": share for word, share in shares.items()}


def _distinct(hashes: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Do what `np.unique` does, in a fraction of its time on short arrays."""
    ordered = hashes.flatten()
    ordered.sort()
    is_first = np.empty(len(ordered), np.bool_)
    is_first[0] = True
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    return ordered[is_first]
