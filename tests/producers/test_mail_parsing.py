import base64
import mailbox
import subprocess
import sys
from email.message import EmailMessage

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from headrace.producers.mail.identity import identify
from headrace.producers.mail.parsing import MAIL_FIELDS, MAX_FIELD, parse_mail


def sample():
    mail = EmailMessage()
    mail["Received"] = "from mx.example.org"
    mail["From"] = "Zoë <zoe@example.org>"
    mail["To"] = "sam@example.com"
    mail["Subject"] = "Grüße " * 20
    mail.set_content("Hello\nFrom here on\n>From there\n")
    html = '<style>p {}</style><p>Fr<!-- x -->e<b>e</b></p><a href="http://example.net/x">café</a>'
    mail.add_alternative(html, subtype="html", charset="latin-1", cte="base64")
    mail.add_attachment(b"\0\1", "application", "zip", filename="résumé.zip")
    return mail.as_bytes()


def assert_sound(fields):
    assert tuple(fields) == MAIL_FIELDS
    assert all(len(text.encode().decode()) <= MAX_FIELD for text in fields.values())


def test_reads_each_field():
    fields = parse_mail(sample())
    assert fields.pop("headers").startswith("to: sam@example.com mime-version: 1.0")
    assert fields == {
        "body": "Hello From here on From there Free café",
        "links": "http://example.net/x application/zip résumé.zip",
        "route": "from mx.example.org",
        "sender": "Zoë <zoe@example.org>",
        "subject": " ".join(["Grüße"] * 20),
    }


def test_the_way_a_mail_arrives_makes_no_difference(tmp_path):
    raw = sample()
    mbox, maildir = mailbox.mbox(tmp_path / "mbox"), mailbox.Maildir(tmp_path / "maildir")
    read = mailbox.mboxMessage(raw)
    read.set_flags("ROF")
    mbox.add(read)
    mbox.close()
    forms = [
        (tmp_path / "mbox").read_bytes(),
        maildir.get_bytes(maildir.add(raw)),
        b"Return-Path: <zoe@example.org>\nDelivered-To: sam@example.com\n" + raw,
        raw,
    ]
    for form in forms:
        assert parse_mail(form) == parse_mail(form.replace(b"\n", b"\r\n")) == parse_mail(raw)


@pytest.mark.parametrize(
    "header",
    [
        *[b"X-Headrace: ham", b"x-HEADRACE: spam;\n p=0.99", b"X-Headrace : ham"],
        *[b"X-Spam-Status: Yes", b"X-Bogosity: Spam", b"X-Rspamd-Score: 9", b"X-DSPAM-Result: ok"],
        *[b"X-Gmail-Labels: Spam", b"X-Forefront-Antispam-Report: SCL:9"],
    ],
)
def test_verdicts_are_not_read(header):
    raw = sample()
    for before in (b"", b"To: sam\na broken line\n"):
        assert parse_mail(before + header + b"\n" + raw) == parse_mail(before + raw)


@pytest.mark.parametrize("tag", [b"[SPAM]", b"*****SPAM*****", b"{Spam?}", b"[spam 5.2]"])
def test_a_verdict_in_the_subject_is_not_read(tag):
    assert parse_mail(b"Subject: %b Spam recipes\n" % tag)["subject"] == "Spam recipes"


def test_a_forwarded_mail_gives_its_text_and_not_its_verdict():
    raw = b"Content-Type: message/rfc822\n\nX-Headrace: spam\n\ninner text"
    assert parse_mail(raw)["body"] == "inner text"


@pytest.mark.parametrize(
    ("raw", "body"),
    [
        (b"", ""),
        (b"no headers at all", "no headers at all"),
        (b"Content-Type: text/plain; charset=nonsense\n\ncaf\xe9", "café"),
        (b"Content-Type: text/plain; charset=us-ascii\n\ncaf\xc3\xa9", "café"),
        (b"Content-Type: text/plain; charset=ANSI_X3.4-1968\n\ncaf\xc3\xa9", "café"),
        (b"Content-Type: text/plain; charset=utf-8\n\ncaf\xc3\xa9 caf\xc3", "café caf\ufffd"),
        (b"Content-Type: text/plain; charset=punycode\n\nhello", "hello"),
        (b"Content-Type: text/plain; charset=zlib\n\nhello", "hello"),
        (b"Content-Type: text/plain; charset=utf-7\n\n+2AA-", "?"),
        (b"Content-Type: text/plain; charset*=a; charset*0=b\n\nhello", "hello"),
        (b"Content-Type: text/plain; charset=koi8-r\n\n\xd0\xd2\xc9\xda", "приз"),
        (b"Content-Type: multipart/mixed\n\nno boundary", "no boundary"),
        (b"Content-Type: multipart/mixed; boundary=b\n\n--b\n\nnever closed", "never closed"),
        (b"Content-Transfer-Encoding: base64\n\naGVsbG8", "hello"),
        (b"Subject: =?utf-8?b?A?=\n\nhello", "hello"),
    ],
)
def test_broken_mail_is_still_read(raw, body):
    assert parse_mail(raw)["body"] == body


def labelled(label, content):
    return b"Content-Type: text/plain; charset=%b\n\n%b" % (label.encode(), content)


@pytest.mark.parametrize(
    ("label", "codec", "text"),
    [
        ("windows-874", "cp874", "รางวัล"),
        ("iso-8859-8-i", "iso8859-8", "פרס"),
        ("GB2312", "gbk", "中獎"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("iso-8859-1", "cp1252", "5 €"),
        ("shift_jis", "cp932", "①当選"),
        ("iso-2022-kr", "iso2022_kr", "당첨"),
        ("cp850", "cp850", "Grüße"),
        ("utf-7", "utf-7", "Grüße"),
    ],
)
def test_a_charset_label_means_what_mail_programs_mean_by_it(label, codec, text):
    content = text.encode(codec)
    subject = b"Subject: =?%b?b?%b?=\n" % (label.encode(), base64.b64encode(content))
    fields = parse_mail(subject + labelled(label, content))
    assert (fields["subject"], fields["body"]) == (text, text)


@pytest.mark.parametrize(
    ("label", "codec", "text", "id"),
    [
        ("windows-874", "cp874", "รางวัล", "9c994f5bbf76e220688080157fad21e2"),
        ("iso-8859-8-i", "iso8859-8", "פרס", "84b937d64e4527f63915e217f3fb4b88"),
        ("gb2312", "gbk", "中獎", "5d3767340c7007b7b0bea90ce165c38a"),
        ("ks_c_5601-1987", "cp949", "똠방", "0319363f3908cf13bd83a8375df532ce"),
        ("iso-8859-1", "cp1252", "5 €", "f076fe9f2512da051d0506df4fb70c34"),
    ],
)
def test_mail_that_0_2_garbled_keeps_its_id(label, codec, text, id):
    found, fields = identify(labelled(label, text.encode(codec)))
    assert (found, fields["body"]) == (id, text)


HUGE = {
    "nested": b"".join(
        b"Content-Type: multipart/mixed; boundary=%d\n\n--%d\n" % (i, i) for i in range(9_000)
    ),
    "forwarded": b"Content-Type: message/rfc822\n\n" * 20_000,
    "parts": b"Content-Type: multipart/mixed; boundary=b\n\n" + b"--b\n\nx\n" * 200_000,
    "parameters": b'Content-Type: text/plain; a="' + b";" * 900_000,
    "encoded words": b"Subject: " + b"=?a?q?" * 200_000,
    "headers": b"A: b\n" * 200_000,
    "open tags": b"Content-Type: text/html\n\n" + b"<style <!-- <a href=" * 50_000,
    "quotes": b"\n" + b">" * 900_000,
}


@pytest.mark.parametrize("shape", HUGE)
def test_huge_mail_gives_bounded_fields(shape):
    assert_sound(parse_mail(HUGE[shape]))


PIECES = [
    *[b"\n", b"\n\n", b"\r", b" ", b";", b'"', b"'", b"=", b"*", b"*0", b"\0", b"\xff", b"%ff"],
    *[b"Content-Type: ", b"text/html", b"multipart/mixed", b"message/rfc822", b"image/png"],
    *[b"; boundary", b"; charset", b"; name", b"=b", b"\n--b\n", b"*=utf-7''+2AA-", b"idna"],
    *[b"Content-Transfer-Encoding: ", b"base64", b"quoted-printable", b"uuencode", b"begin 644 x"],
    *[b"Subject: ", b"=?utf-16?b?", b"=?\xff?q?", b"?=", b"From "],
]


@settings(derandomize=True, database=None, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), max_size=30).map(b"".join))
def test_any_bytes_give_the_same_fields(raw):
    assert_sound(parse_mail(raw))
    assert_sound(parse_mail(b"Content-Type: " + raw))


def test_imports_nothing_heavy():
    script = "import sys, headrace.producers.mail.parsing; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"chardet", "msgspec", "numpy", "pandas", "river"} & set(modules)
