"""Finding who answers for a stream: a shard here, another worker, or several together."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, convert, to_builtins

from headrace.errors import suggest
from headrace.service import bodies
from headrace.service.bodies import Body, Predict, Verb
from headrace.service.host import Host, running
from headrace.service.peers import Peers
from headrace.service.reads import Purpose, Reads
from headrace.service.refusal import RefusalError
from headrace.service.shard_handler import ShardHandler
from headrace.stream.processor.ids import shard_of
from headrace.stream.processor.predictor import combine
from headrace.stream.processor.records import Prediction
from headrace.stream.processor.state import State
from headrace.stream.runtime.health import Trouble
from headrace.stream.topics import Shard

View = Callable[[Sequence[State]], dict[str, Any]]


class Pace(Struct):
    """What can be told of shards without waiting for their state."""

    events_per_second: float
    lag: int
    forgotten: int = 0
    trouble: list[Trouble] = []


class Router:
    """`only` is the shard that a passed-on request is for."""

    def __init__(self, host: Host, token: str | None) -> None:
        self.reads = Reads()
        self._host = host
        self._peers = Peers(host, token)
        self._desks: dict[Shard, ShardHandler] = {}

    def streams(self) -> list[str]:
        return list(dict.fromkeys(shard.stream for shard in self._host.shards))

    async def answer(
        self, stream: str, verb: Verb, batch: list[Body], explain: int, only: str | None
    ) -> list[Any]:
        shards = self._shards(stream, only)
        if len(shards) == 1:
            return await self._ask(shards[0], verb, batch, explain, only)

        # An id has one home, so that its label finds it. A plain prediction asks every shard.
        owners = [self._owners(shards, body) for body in batch]
        answers: list[list[Any]] = [[] for _ in batch]
        for shard in shards:
            if places := [at for at, each in enumerate(owners) if shard in each]:
                given = await self._ask(shard, verb, [batch[at] for at in places], explain, only)
                for at, each in zip(places, given, strict=True):
                    answers[at].append(each)
        if all(len(each) == 1 for each in answers):
            return [each[0] for each in answers]
        return await self.reads.read(stream, "predict", [], lambda _: [*map(_combined, answers)])

    async def look(self, stream: str, path: str, view: View, only: str | None) -> dict[str, Any]:
        """Build a view of a stream. One with a single shard elsewhere is fetched from `path`."""
        shards = self._shards(stream, only)
        elsewhere = [shard for shard in shards if not self._is_here(shard, only)]
        if len(shards) == 1 and elsewhere:
            return await self._peers.ask_for(dict[str, Any], shards[0], path)
        runners = [running(self._host, shard) for shard in shards if shard not in elsewhere]
        fetched = [await self._copy(shard, "view") for shard in elsewhere]

        def look(local: list[State]) -> dict[str, Any]:
            # A copy, as the step goes on changing what the view refers to.
            copied: dict[str, Any] = to_builtins(view(sorted(local + fetched, key=_number)))
            return copied

        return await self.reads.read(stream, "view", runners, look)

    async def pace(self, stream: str, only: str | None) -> Pace:
        """Add up the shards' figures."""
        paces = [await self._pace(shard, only) for shard in self._shards(stream, only)]
        return Pace(
            sum(each.events_per_second for each in paces),
            sum(each.lag for each in paces),
            sum(each.forgotten for each in paces),
            [trouble for each in paces for trouble in each.trouble],
        )

    async def dump(self, stream: str, only: str, purpose: Purpose = "view") -> bytes:
        runner = running(self._host, self._shards(stream, only)[0])
        return await self.reads.read(stream, purpose, [runner], lambda states: states[0].dump())

    async def copies(self, stream: str) -> list[State]:
        """Copy every shard's state, for work that takes too long to hold them still."""
        return [await self._copy(shard, "inspect") for shard in self._shards(stream, None)]

    async def _pace(self, shard: Shard, only: str | None) -> Pace:
        if not self._is_here(shard, only):
            return await self._peers.ask_for(Pace, shard, "/pace")
        runner, trouble = running(self._host, shard), self._host.trouble(shard)
        rate, counts = runner.meter.inputs_per_second(), runner.committer.state.counts
        return Pace(rate, runner.source.lag(), counts.forgotten, [trouble] if trouble else [])

    async def _ask(
        self, shard: Shard, verb: Verb, batch: list[Body], explain: int, only: str | None
    ) -> list[Any]:
        if self._is_here(shard, only):
            if shard not in self._desks:
                self._desks[shard] = ShardHandler(self._host, shard, self.reads)
            return await self._desks[shard].answer(batch, explain)
        body = b"[%b]" % b",".join(map(bodies.encode, batch))
        answers = await self._peers.ask_for(list[Any], shard, f"/{verb}?explain={explain}", body)
        if len(answers) != len(batch):
            raise RefusalError(503, f"the worker of {shard} did not answer for every body")
        return answers

    async def _copy(self, shard: Shard, purpose: Purpose) -> State:
        if self._is_here(shard, None):
            dumped = await self.dump(shard.stream, str(shard.number), purpose)
        else:
            dumped = await self._peers.ask(shard, "/state")
        return await self.reads.read(shard.stream, purpose, [], lambda _: State.load(dumped))

    def _owners(self, shards: list[Shard], body: Body) -> list[Shard]:
        if body.id is None:
            return shards if isinstance(body, Predict) else shards[:1]
        if (maker := shard_of(str(body.id))) is not None and maker < len(shards):
            return [shards[maker]]
        return [shards[self._host.shard_for(shards[0].stream, str(body.id))]]

    def _shards(self, stream: str, only: str | None) -> list[Shard]:
        shards = [shard for shard in self._host.shards if shard.stream == stream]
        if only is not None:
            shards = [shard for shard in shards if str(shard.number) == only]
        if not shards:
            hint = suggest(stream[:200], self.streams())
            raise RefusalError(404, f"there is no stream {stream[:200]!r}; {hint}")
        return shards

    def _is_here(self, shard: Shard, only: str | None) -> bool:
        """A shard that is in trouble here is answered for here, with the reason."""
        return only is not None or bool(self._host.runner(shard) or self._host.trouble(shard))


def _number(state: State) -> int:
    return state.shard


def _combined(answers: list[Any]) -> Any:
    rejected = [each for each in answers if isinstance(each, dict) and "error" in each]
    if rejected or len(answers) == 1:
        return (rejected or answers)[0]
    return combine([convert(each, Prediction, from_attributes=True) for each in answers])
