"""Text to words, for real messages: any script, links, money, emoji and disguised spellings."""

import html
import re
import unicodedata
from functools import lru_cache

MAX_CHARACTERS = 20_000
"""The rest of a longer text is not read."""

# Cyrillic and Greek letters that pass for Latin ones.
_LOOK_ALIKES = str.maketrans("аеорсухіјѕкмтαεικνορτυχ", "aeopcyxijskmtaeikvoptux")
_DIGITS_AS_LETTERS = str.maketrans("013457@$", "oieastas")

_LATIN = re.compile(r"[a-z]")
_CYRILLIC_OR_GREEK_WORD = re.compile(r"(?<![a-zα-ӿ])[a-z]*+[α-ӿ][a-zα-ӿ]*")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese put no spaces between words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30ff\u3400-\u9fff\U00020000-\U000323af]+"
)
_NON_ASCII = re.compile(r"[^\0-\x7f]")
_WORD = re.compile(r"[^\0-/:-@\[-`{-\x7f]+|[!#$%&*+/<=>?@]")
_DIGIT = re.compile(r"[0-9]")
_DISGUISED = re.compile(r"(?<![a-z])[a-z]++(?:[013457@$]{1,2}[a-z]++)+|\b[a-z](?:[-.*_][a-z]){3,}")
_MAX_WORD = 30


def plain(text: str) -> str:
    """Undo what hides a word: case, entities, accents, fancy, invisible and look-alike letters.

    >>> plain("𝐅𝐑𝐄𝐄 Vi\u200bаgr&agrave;")
    'free viagra'
    """
    text = text[:MAX_CHARACTERS]
    if "&" in text:
        # A longer number is no character, and Python refuses to parse a very long one.
        text = html.unescape(re.sub(r"&#(?=[0-9]{8})", "&", text))
    if text.isascii():
        return text.lower()
    text = unicodedata.normalize("NFKC", _NON_ASCII.sub(lambda found: _bare(found[0]), text))
    return _CYRILLIC_OR_GREEK_WORD.sub(_in_one_script, text[:MAX_CHARACTERS].casefold())


def words(text: str) -> list[str]:
    """Split a text into words and symbols, followed by the shapes and readings of odd ones.

    >>> words("W1n £50 at x.com 🎉")
    ['w1n', '£', '50', 'at', 'x', 'com', '🎉', 'w#n', '##', 'win']
    >>> words("免费赠送")
    ['免费', '费赠', '赠送']
    """
    text = plain(text)
    if not text.isascii():
        text = _NON_ASCII.sub(lambda found: _set_apart(found[0]), text)
        text = _UNSPACED.sub(_in_pairs, text)
    found: list[str] = _WORD.findall(text)
    if found and len(max(found, key=len)) > _MAX_WORD:
        found = [word[:_MAX_WORD] for word in found]
    # A phone number or a price seldom comes twice, but its shape does.
    if _DIGIT.search(text):
        found += [_DIGIT.sub("#", word) for word in found if _DIGIT.search(word)]
    for disguised in _DISGUISED.findall(text):
        found.append(re.sub(r"[-.*_]", "", disguised[:_MAX_WORD]).translate(_DIGITS_AS_LETTERS))
    return found


@lru_cache(maxsize=8192)
def _bare(character: str) -> str:
    if unicodedata.category(character) in ("Cf", "Cs") or "\ufe00" <= character <= "\ufe0f":
        return ""
    if character.isdecimal():
        return str(int(character))
    # Only these accents go: the marks of Hindi or Thai are vowels.
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", character))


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
