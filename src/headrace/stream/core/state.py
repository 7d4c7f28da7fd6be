"""Everything that a stream knows."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field, msgpack

from headrace import stored
from headrace.stream.core.column_watch import ColumnWatch
from headrace.stream.core.columns import Columns
from headrace.stream.core.doubts import Doubt
from headrace.stream.core.examples import Examples
from headrace.stream.core.join import Join
from headrace.stream.core.panel import Panel
from headrace.stream.core.rejection_watch import RejectionWatch
from headrace.stream.core.score_watch import ScoreWatch
from headrace.stream.core.target import Target
from headrace.stream.core.verdicts import Judge
from headrace.stream.settings import Settings


class Counts(Struct):
    """docs/outputs.md explains each."""

    events: int = 0
    learned: int = 0
    rejected: int = 0
    predicted: int = 0
    duplicates: int = 0
    corrected: int = 0
    forgotten: int = 0
    expired: int = 0
    expired_labels: int = 0
    tombstones: int = 0
    lost: int = 0


class Point(Struct):
    """Each model's rolling accuracy or MAE after so many learned events."""

    learned: int
    scores: dict[str, float | None]


class History(Struct):
    """A bounded memory of what was published, so that it can be shown after a restart."""

    curve: list[Point] = []
    alerts: list[dict[str, Any]] = []
    rejected: list[dict[str, Any]] = []
    rejected_ids: list[str | None] = []
    """Digests of the ids of the last of `rejected`, for a request to forget."""


class Watches(Struct):
    """What raises alerts. docs/alerts.md explains each."""

    scores: ScoreWatch = field(default_factory=ScoreWatch)
    columns: ColumnWatch = field(default_factory=ColumnWatch)
    rejections: RejectionWatch = field(default_factory=RejectionWatch)


class State:
    def __init__(self, stream: str, shard: int, settings: Settings) -> None:
        self.stream = stream
        self.shard = shard
        self.settings = settings
        self.counts = Counts()
        self.columns = Columns(settings, seen={}, guessed=[])
        self.target = Target()
        self.panel: Panel | None = None
        """There are no models until the task is known."""
        self.join = Join()
        self.judge: Judge | None = None
        """There are verdicts only with a `positive` class."""
        self.doubts: dict[str, Doubt] = {}
        self.watches = Watches()
        self.history = History()
        self.examples = Examples()
        self.reserved_from: int | None = None
        """The event from which numbers are spelled with a prefix, as users' ids look like them."""
        self.diluted = 0
        """Events up to this count of learned ones have each stood in for a rehearsed example."""

    def read_label(self, raw: Any) -> Any:
        """Take a label in. The first of the positive class fixes how verdicts spell it."""
        y = self.target.read(raw)
        if self.judge:
            self.judge.positive = str(self.target.peek(self.judge.positive))
        return y

    def reword_rejections(self, reword: Callable[[str], str]) -> None:
        """Change the reasons, which may quote a value, that alerts on rejections have taken up."""
        self.watches.rejections.reason = reword(self.watches.rejections.reason)
        self.history.alerts = alerts = list(self.history.alerts)
        for at, alert in enumerate(alerts):
            if old := alert["details"].get("reason"):
                message = alert["message"].replace(old, new := reword(old))
                details = alert["details"] | {"reason": new}
                alerts[at] = alert | {"message": message, "details": details}

    def dump(self) -> bytes:
        held = {
            "stream": self.stream,
            "shard": self.shard,
            "settings": self.settings,
            "counts": self.counts,
            "columns": self.columns.dump(),
            "target": self.target,
            "panel": self.panel and self.panel.dump(),
            "join": self.join.dump(),
            "judge": self.judge,
            "doubts": self.doubts,
            "watches": self.watches,
            "history": self.history,
            "examples": self.examples,
            "reserved_from": self.reserved_from,
            "diluted": self.diluted,
        }
        return msgpack.encode(stored.convert(held, stored.state.State))

    @classmethod
    def load(cls, data: bytes, format: int = stored.FORMAT) -> "State":
        kept, convert = stored.decode(data, stored.state.State, format), stored.convert
        state = cls(kept.stream, kept.shard, convert(kept.settings, Settings))
        state.counts = convert(kept.counts, Counts)
        state.columns = Columns.load(kept.columns, state.settings)
        state.target = convert(kept.target, Target)
        with stored.fitting(format):
            state.panel = Panel.load(kept.panel, state.settings) if kept.panel else None
        state.join.load(kept.join)
        state.judge = convert(kept.judge, Judge) if kept.judge else None
        state.doubts = convert(kept.doubts, dict[str, Doubt])
        state.watches = convert(kept.watches, Watches)
        state.history = convert(kept.history, History)
        state.examples = convert(kept.examples, Examples)
        state.reserved_from, state.diluted = kept.reserved_from, kept.diluted
        return state
