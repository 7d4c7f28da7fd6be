"""Features as bytes, for samples that are bounded in size and stored as they are held."""

from msgspec import msgpack

from headrace import stored
from headrace.learners.model import Features

_encode = msgpack.Encoder().encode
unpack = stored.Codec(Features, stored.statistics.Features).decode


def pack(x: Features) -> bytes:
    """Every event comes through here, so this spares the copy that a codec would make."""
    return _encode(stored.statistics.Features(x.numbers, x.categories, x.texts))
