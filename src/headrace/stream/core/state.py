"""Everything that a stream knows, and its stored form."""

from collections.abc import Callable
from typing import Any

from msgspec import Struct, field, msgpack

from headrace.stream.core.column_watch import ColumnWatch
from headrace.stream.core.columns import Columns
from headrace.stream.core.doubts import Doubt
from headrace.stream.core.examples import Examples
from headrace.stream.core.join import Join
from headrace.stream.core.long_categories import known_whole
from headrace.stream.core.panel import Panel, StoredPanel
from headrace.stream.core.rejection_watch import RejectionWatch
from headrace.stream.core.score_watch import ScoreWatch
from headrace.stream.core.target import Target
from headrace.stream.core.verdicts import Judge
from headrace.stream.schema import Kind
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


class Point(Struct, array_like=True):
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


class _Stored(Struct):
    stream: str
    shard: int
    settings: Settings
    counts: Counts
    seen_columns: dict[str, Kind]
    guessed_columns: list[str]
    target: Target
    panel: StoredPanel | None
    join: dict[str, list[tuple[str, bytes]]]
    judge: Judge | None
    doubts: dict[str, Doubt]
    watches: Watches
    history: History
    examples: Examples = field(default_factory=Examples)
    reserved_from: int | None = None
    offered_columns: list[str] = []
    idle_columns: list[str] = []
    whole_values: list[str] | None = None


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
        stored = _Stored(
            stream=self.stream,
            shard=self.shard,
            settings=self.settings,
            counts=self.counts,
            seen_columns=self.columns.seen,
            guessed_columns=list(self.columns.guessed),
            target=self.target,
            panel=self.panel.dump() if self.panel else None,
            join=self.join.dump(),
            judge=self.judge,
            doubts=self.doubts,
            watches=self.watches,
            history=self.history,
            examples=self.examples,
            reserved_from=self.reserved_from,
            offered_columns=sorted(self.columns.offered),
            idle_columns=sorted(self.columns.idle),
            whole_values=sorted(self.columns.whole_values),
        )
        return msgpack.encode(stored)

    @classmethod
    def load(cls, data: bytes) -> "State":
        stored = msgpack.decode(data, type=_Stored)
        state = cls(stored.stream, stored.shard, stored.settings)
        state.counts, state.target, state.history = stored.counts, stored.target, stored.history
        state.columns = Columns(stored.settings, stored.seen_columns, stored.guessed_columns)
        state.panel = Panel.load(stored.panel, stored.settings) if stored.panel else None
        state.judge, state.doubts, state.watches = stored.judge, stored.doubts, stored.watches
        state.examples = stored.examples
        state.join.load(stored.join)
        state.reserved_from, columns = stored.reserved_from, state.columns
        columns.offered, columns.idle = set(stored.offered_columns), set(stored.idle_columns)
        if (whole := stored.whole_values) is None:
            models = [each.model for each in stored.panel.members.values()] if stored.panel else []
            whole = known_whole(models, stored.examples)
        columns.whole_values = set(whole)
        return state
