import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.learners.model import Features
from headrace.learners.text.terms import terms
from headrace.learners.text.words import MAX_CHARACTERS, plain, words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("$5 £1,000 €20", {"$", "5", "£", "000", "###", "€"}),
        ("see https://pay.example.com/win?id=7", {"https", "pay", "example", "win"}),
        ("great🎉🎉news ❤️", {"great", "🎉", "news", "❤"}),
        ("免费赠送手机", {"免费", "赠送", "手机"}),
        ("今すぐクリック、無料です", {"クリ", "無料", "です"}),
        ("मुफ़्त इनाम जीतें।", {"इनाम", "जीतें"}),
        ("무료 상품권", {"무료", "상품권"}),
        ("ฟรีเครดิต", {"ฟร", "เค"}),
        ("اربح ٥٠٠ دولار", {"اربح", "500", "دولار"}),
        ("Срочно ВЫИГРЫШ", {"срочно", "выигрыш"}),
        ("<b>Tom&amp;Jerry</b>", {"tom", "&", "jerry"}),
        ("call 08712300220", {"call", "#" * 11}),
    ],
)
def test_real_messages_keep_their_words(text, expected):
    assert expected <= set(words(plain(text)))


@pytest.mark.parametrize(
    "text",
    [
        *["VIAGRA", "v1agra", "v1@gra", "v.i.a.g.r.a", "vïágrà", "vi\u200bag\u00adra"],
        *["ｖｉａｇｒａ", "𝐯𝐢𝐚𝐠𝐫𝐚", "viаgrа", "&#118;iagra"],
    ],
)
def test_disguises_are_seen_through(text):
    assert "viagra" in words(plain(f"buy {text} now"))


@pytest.mark.parametrize("unit", ["a", "a1", "a.", "я", "ﷺ", "\u0e48\u0e38", "&#9", "&a", "9"])
def test_a_huge_text_gives_a_bounded_number_of_short_words(unit):
    found = words(plain("&#" + unit * 900_000))
    assert 0 < len(found) <= 2 * MAX_CHARACTERS
    assert max(map(len, found)) <= 50


@settings(derandomize=True, database=None)
@given(st.text(st.characters(exclude_categories=())))
def test_any_text_gives_words_that_can_be_stored(text):
    assert all(word.encode() for word in words(plain(text)))


def test_long_categories_stay_apart_in_short_terms():
    first, second = (terms(Features({}, {"url": "x" * 5_000 + end})) for end in "ab")
    assert first != second
    assert len(first[0]) == 100


def test_numbers_keep_their_sign_but_zero_has_none():
    assert not set(terms(Features({"n": 3.0}))) & set(terms(Features({"n": -3.0})))
    assert terms(Features({"n": 0.0})) == terms(Features({"n": -0.0}))
