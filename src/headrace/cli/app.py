"""The list of commands. They import their machinery when they run, so help comes at once."""

import gc
import logging
import os
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from headrace.cli import demo, files, filter, inspect, serve, verify
from headrace.cli.console import LineHandler, printable
from headrace.errors import HeadraceError

GC_THRESHOLD = 50_000

app = App(
    name="headrace",
    help="Learn from a stream one event at a time, exactly once. Try `headrace demo`.",
    default_parameter=Parameter(negative_iterable=(), show_default=False),
    result_action="return_value",
)
COMMANDS: tuple[Callable[..., int | None], ...] = (
    demo.demo,
    files.run,
    files.replay,
    files.init,
    serve.serve,
    inspect.inspect,
    files.predict,
    verify.verify,
)
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)
# Only for the list in the help: `main` runs the filter itself.
app.command(App(name="filter", help=filter.SUMMARY, sort_key=len(COMMANDS)))


def run_command(arguments: Sequence[str]) -> int:
    # A batch keeps thousands of small objects alive, and by default each would be examined often.
    gc.set_threshold(GC_THRESHOLD)
    logger = logging.getLogger("headrace")
    logger.handlers = [LineHandler()]
    try:
        return app(arguments, exit_on_error=False, print_error=False) or 0
    except CycloptsError as error:
        return _fail(error, status=2)
    except BrokenPipeError:
        # The reader has seen enough. Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (HeadraceError, OSError) as error:
        return _fail(error, status=1)
    except KeyboardInterrupt:
        return 130


def _fail(error: Exception, status: int) -> int:
    print(f"headrace: {printable(' '.join(str(error).split()))}", file=sys.stderr)
    return status
