"""`headrace` with one guard taken out, to show that the fault run can fail."""

import sys
from uuid import uuid4

from headrace.cli.main import main


def without_fencing():
    from headrace.stream.log.kafka import KafkaLog

    writer = KafkaLog.writer
    KafkaLog.writer = lambda log, name: writer(log, f"{name}.{uuid4()}")


def without_bookmarks():
    from headrace.stream.store.checkpoints import Notes

    of_kind = Notes.of_kind
    Notes.of_kind = lambda notes, kind, to: [] if kind == "file" else of_kind(notes, kind, to)


def without_journal():
    from headrace.stream.store import recovery

    recovery.entries_after = lambda *_: iter(())


GUARDS = {"fencing": without_fencing, "bookmarks": without_bookmarks, "journal": without_journal}

if __name__ == "__main__":
    GUARDS[sys.argv[1]]()
    sys.exit(main(sys.argv[2:]))
