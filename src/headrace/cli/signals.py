"""Graceful shutdown on Ctrl-C and SIGTERM."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event, Thread

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextmanager
def stop_on_signal() -> Iterator[Event]:
    """The first Ctrl-C or SIGTERM sets the event. A second ends the process, which is safe too."""
    stop = Event()

    def ask_to_stop(*_: object) -> None:
        for each in _STOP_SIGNALS:
            signal.signal(each, signal.SIG_DFL)
        # The interrupted thread may hold the event's lock.
        Thread(target=stop.set).start()

    previous = {each: signal.signal(each, ask_to_stop) for each in _STOP_SIGNALS}
    try:
        yield stop
    finally:
        for each, handler in previous.items():
            signal.signal(each, handler)
