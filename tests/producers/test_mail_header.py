import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.cli.filter.output import MailVerdict, with_header
from headrace.errors import ConfigError
from tests.producers.letters import ENVELOPE

OURS = b"X-Headrace: spam"
HEADERS = [b"To: me", b"Subject: \xa3\n\tfolded", b"X-Headrace-Note: mine", b"broken line"]
FORGED = [b"X-Headrace: ham", b"x-HEADRACE \t:\n ham;\n\tscore=0", b"X-Headrace:"]
seeded = settings(derandomize=True, deadline=None, max_examples=200)


@seeded
@given(
    st.sampled_from([b"", ENVELOPE]),
    st.lists(st.sampled_from(HEADERS + FORGED), min_size=1),
    st.sampled_from([b"\n", b"\r\n"]),
    st.sampled_from([b"", b"\n", b"\nX-Headrace: quoted\n", b"\n\0\xff no last newline"]),
)
def test_forgeries_go_and_every_other_byte_stays(envelope, headers, newline, body):
    def mail(lines):
        return envelope + b"".join([*(line + b"\n" for line in lines), body]).replace(
            b"\n", newline
        )

    honest = [header for header in headers if header not in FORGED]
    assert with_header(mail(headers), "spam") == mail([OURS, *honest])


@seeded
@given(st.lists(st.sampled_from([b"\n", b"\r", b" ", b"From ", b"To:", b"\xff"])).map(b"".join))
def test_any_bytes_survive(mail):
    assert re.sub(rb"(?m)^%b\r?\n" % OURS, b"", with_header(mail, "spam"), count=1) == mail


def test_a_carriage_return_does_not_hide_a_forgery():
    assert b"ham" not in with_header(b"To: me\n\r\nX-Headrace: ham\n\nHello", "spam")


@seeded
@given(st.lists(st.tuples(st.text(max_size=100), st.floats(-9, 9)), max_size=10))
def test_the_senders_words_stay_on_one_plain_line(why):
    header = MailVerdict(
        "mail", {"verdict": "ham", "model": None, "models": {}, "why": why}
    ).header()
    assert re.fullmatch(r"ham(; why=[ -:<-~]{0,900})?", header)


def test_a_stream_without_verdicts_says_what_to_set():
    with pytest.raises(ConfigError, match='positive = "spam"'):
        MailVerdict("mail", {"model": None, "models": {}})
