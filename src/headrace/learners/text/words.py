"""A tokenizer for real messages: any script, links, money, emoji and disguised spellings."""

import html
import re
import unicodedata
from functools import lru_cache
from itertools import filterfalse

MAX_CHARACTERS = 10_000
"""The rest of a longer text is not read."""

# Cyrillic and Greek letters that pass for Latin ones.
_LOOK_ALIKES = str.maketrans("аеорсухіјѕкмтαεικνορτυχ", "aeopcyxijskmtaeikvoptux")
_UNMASKED = str.maketrans("013457@$", "oieastas", "-.*_")

# No character has such a number, and Python refuses to parse a very long one.
_OVERLONG_ENTITY = re.compile(r"&#(?=[0-9]{30})")
_LATIN = re.compile(r"[a-z]")
_CYRILLIC_OR_GREEK_WORD = re.compile(r"(?<![a-zα-ӿ])[a-z]*+[α-ӿ][a-zα-ӿ]*")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\U00020000-\U000323af]+"
)
_NON_ASCII = re.compile(r"[^\0-\x7f]")
# Letters, digits and anything beyond ASCII, or one of the signs that carry meaning.
_WORD = re.compile(r"[^\0-/:-@\[-`{-\x7f]{1,30}|[!#$%&*+/<=>?@]")
_DIGIT = re.compile(r"[0-9]")
# Spellings such as v1agra and f.r.e.e. The hint rules most texts out at a fraction of the cost.
_DISGUISED = re.compile(
    r"\b(?:[a-z]{1,9}+(?:[013457@$]{1,2}[a-z]{1,9}+){1,3}|[a-z](?:[-.*_][a-z]){3,14})\b"
)
_DISGUISE_HINT = re.compile(r"[-.*_013457@$][a-z]")


def plain(text: str) -> str:
    """Normalise case, HTML entities, accents, and styled, invisible and look-alike letters.

    >>> plain("𝐅𝐑𝐄𝐄 Vi\u200bаgr&agrave;")
    'free viagra'
    """
    text = text[:MAX_CHARACTERS]
    if "&" in text:
        text = html.unescape(_OVERLONG_ENTITY.sub("&", text))
    if text.isascii():
        return text.lower()
    text = _NON_ASCII.sub(lambda found: _bare(found[0]), text)
    return _CYRILLIC_OR_GREEK_WORD.sub(_in_one_script, text[:MAX_CHARACTERS].casefold())


def words(text: str) -> list[str]:
    """Split a `plain` text into words and symbols, plus digit patterns and unmasked spellings.

    >>> words("w1n £50 at x.com 🎉")
    ['w1n', '£', '50', 'at', 'x', 'com', '🎉', 'w#n', '##', 'win']
    >>> words("免费赠送")
    ['免费', '费赠', '赠送']
    """
    if not text.isascii():
        text = _NON_ASCII.sub(lambda found: _set_apart(found[0]), text)
        text = _UNSPACED.sub(_in_pairs, text)
    found: list[str] = _WORD.findall(text)
    # A phone number or a price seldom comes twice, but its shape does.
    if _DIGIT.search(text):
        numbered = filter(_DIGIT.search, filterfalse(str.isalpha, found))
        found += _DIGIT.sub("#", " ".join(numbered)).split()
    if _DISGUISE_HINT.search(text):
        found += [word.translate(_UNMASKED) for word in _DISGUISED.findall(text)]
    return found


@lru_cache(maxsize=8192)
def _bare(character: str) -> str:
    if unicodedata.category(character) in ("Cf", "Cs") or "\ufe00" <= character <= "\ufe0f":
        return ""
    if character.isdecimal():
        return str(int(character))
    # Only these accents go: the marks of Hindi or Thai are vowels.
    unaccented = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", character))
    return unicodedata.normalize("NFC", unaccented)


@lru_cache(maxsize=8192)
def _set_apart(character: str) -> str:
    kind = unicodedata.category(character)[0]
    if kind in "LMN":
        return character
    return f" {character} " if kind == "S" else " "


def _in_one_script(word: re.Match[str]) -> str:
    return word[0].translate(_LOOK_ALIKES) if _LATIN.search(word[0]) else word[0]


def _in_pairs(run: re.Match[str]) -> str:
    pairs = (run[0][start : start + 2] for start in range(max(len(run[0]) - 1, 1)))
    return f" {' '.join(pairs)} "
