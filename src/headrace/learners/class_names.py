"""The spelling of classes and categories."""

import re
import unicodedata

_WHOLE_DECIMAL = re.compile(r"(-?\d+)\.0*")


def class_name(value: str | float | bool) -> str:
    """Spell a label or a category one way, however it was typed.

    >>> [class_name(value) for value in (1, 1.0, " 1.0 ", "007", True)]
    ['1', '1', '1', '007', 'true']
    """
    text = str(value).lower() if isinstance(value, bool) else str(value).strip()
    whole = _WHOLE_DECIMAL.fullmatch(text) if "." in text else None
    return whole[1] if whole else text


def unsigned(word: str) -> str:
    """Drop the plus of a whole number.

    >>> [unsigned(word) for word in ("+1", "+1.0", "-1", "+ve")]
    ['1', '1', '-1', '+ve']
    """
    return bare if word[:1] == "+" and (bare := class_name(word[1:])).isdecimal() else word


def folded(name: str) -> str:
    return " ".join(name.casefold().split())


def class_key(label: str | float | bool) -> str:
    """Drop what does not tell one class from another.

    >>> class_key("Not  Spam"), class_key("+1.0")
    ('not spam', '1')
    """
    return unsigned(unicodedata.normalize("NFC", folded(class_name(label))))
