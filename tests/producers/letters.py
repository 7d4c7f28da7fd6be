"""Made-up mail, and the kinds of mailbox to keep it in."""

import mailbox
import random

ENVELOPE = b"From sender@example.org Thu Jan  1 00:00:00 2026\n"
_WORDS = {
    "spam": ["winner", "prize", "pills", "casino", "offer", "cheap", "click", "bonus", "the"],
    "ham": ["meeting", "agenda", "lunch", "patch", "review", "minutes", "draft", "train", "the"],
}


def letter(label, number, words=None):
    chance = random.Random(f"{label}{number}")
    subject, body = (" ".join(chance.choices(words or _WORDS[label], k=k)) for k in (3, 12))
    return (
        f"From: writer{chance.randrange(20)}@example.org\nTo: me@example.net\n"
        f"Message-ID: <{chance.getrandbits(64)}@example.org>\nSubject: {subject}\n\n{body}\n"
    ).encode()


def letters(label, count):
    return [letter(label, number) for number in range(count)]


def store(path, mails, kind=mailbox.mbox):
    box = kind(path)
    for mail in mails:
        box.add(mail)
    box.close()
    return path
