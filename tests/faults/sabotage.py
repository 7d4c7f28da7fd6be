"""`headrace` with slow readers, and with any one guard taken out, to see the fault run fail."""

import sys
from uuid import uuid4

from headrace.cli.main import main
from headrace.stream.runtime.committer import Committer
from tests.faults import readers


def without_fencing():
    from headrace.stream.log.kafka.log import KafkaLog

    writer = KafkaLog.writer
    KafkaLog.writer = lambda log, name: writer(log, f"{name}.{uuid4()}")


def without_bookmarks():
    from headrace.stream.store.metadata import Metadata

    of_kind = Metadata.of_kind
    Metadata.of_kind = lambda notes, kind, to: [] if kind == "file" else of_kind(notes, kind, to)


def without_journal():
    from headrace.stream.store import recovery

    recovery.entries_after = lambda *_: iter(())


GUARDS = {
    "fencing": without_fencing,
    "bookmarks": without_bookmarks,
    "journal": without_journal,
    "pure-reads": lambda: readers.let_readers_change_state(setattr),
}

if __name__ == "__main__":
    readers.stall_readers(setattr, seconds=0.1, when=Committer.snapshot_is_due)
    if sys.argv[1]:
        GUARDS[sys.argv[1]]()
    sys.exit(main(sys.argv[2:]))
