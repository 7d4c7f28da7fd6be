"""The dashboard for `run` and `demo`: live in a browser, or saved as one file."""

import sys
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Event, Thread

from headrace.cli.console import say
from headrace.cli.options import WatchOptions
from headrace.service.dashboard.page import render_page
from headrace.service.dashboard.view import saved_view
from headrace.service.host import ReadOnlyHost
from headrace.stream.processor.state import State


@contextmanager
def watching(options: WatchOptions, stop: Event) -> Iterator[ReadOnlyHost]:
    """Show whatever is added to the showcase. A live dashboard stays up until Ctrl-C."""
    showcase = ReadOnlyHost()
    with ExitStack() as stack:
        if options.report:
            # A path that cannot be written should fail now, not after all the learning.
            options.report.touch()
        if live := options.dashboard or options.port is not None:
            from headrace.service.server import Listener

            listener = Listener("127.0.0.1", options.port)
            stack.enter_context(listener.serving(showcase))
            say(f"The dashboard is at {listener.url}")
            if sys.stderr.isatty():
                Thread(target=webbrowser.open, args=[listener.url], daemon=True).start()
        yield showcase
        if options.report:
            views = [
                # Copies, since the live page may be asking the same models.
                saved_view([State.load(each.dump()) for each in states], showcase.reports.get(name))
                for name, states in showcase.states().items()
            ]
            options.report.write_text(render_page(views), encoding="utf-8")
        if live and not stop.is_set():
            say(f"The dashboard stays at {listener.url} until Ctrl-C.")
            stop.wait()
