"""What is logged: by the service as text or JSON Lines, and by a run in brief."""

import json
import logging
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime

from msgspec import to_builtins

from headrace.cli.console import say

_RECURRING_ALERTS = ("shift", "baseline", "column", "rejections")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": super().format(record),
        }
        if alert := getattr(record, "alert", None):
            entry["alert"] = alert
        if trouble := getattr(record, "trouble", None):
            entry["trouble"] = to_builtins(trouble)
        return json.dumps(entry)


def start_service_log(log_format: str) -> None:
    logger = logging.getLogger("headrace")
    logger.setLevel(logging.INFO)
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    for handler in logger.handlers:
        handler.setFormatter(_JsonFormatter() if log_format == "json" else text)


@contextmanager
def one_alert_of_each_kind() -> Iterator[None]:
    """Log a recurring kind of alert once and count the rest, or a long replay's would flood."""
    seen: Counter[str] = Counter()

    def is_first(record: logging.LogRecord) -> bool:
        kind = getattr(record, "alert", {}).get("kind")
        if kind not in _RECURRING_ALERTS:
            return True
        seen[kind] += 1
        return seen[kind] == 1

    handlers = logging.getLogger("headrace").handlers
    for handler in handlers:
        handler.addFilter(is_first)
    try:
        yield
    finally:
        for handler in handlers:
            handler.removeFilter(is_first)
    if more := seen.total() - len(seen):
        say(f"Further alerts like these: {more:,}. --report FILE shows the last 100.")
