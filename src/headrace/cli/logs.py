"""The service's log, as text or as JSON Lines."""

import json
import logging
from datetime import UTC, datetime


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "message": super().format(record),
        }
        if alert := getattr(record, "alert", None):
            entry["alert"] = alert
        return json.dumps(entry)


def start_service_log(log_format: str) -> None:
    logger = logging.getLogger("headrace")
    logger.setLevel(logging.INFO)
    text = logging.Formatter("%(asctime)s %(levelname)s %(message)s")
    for handler in logger.handlers:
        handler.setFormatter(_JsonFormatter() if log_format == "json" else text)
