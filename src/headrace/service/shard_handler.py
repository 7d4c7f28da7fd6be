"""Answering for a shard that runs in this process."""

from functools import partial
from itertools import islice
from typing import Any

from headrace.errors import EventError, HeadraceError
from headrace.explain.reasons import explainer
from headrace.features.values import to_id
from headrace.service import bodies
from headrace.service.batching import TIMEOUT_SECONDS, BatchQueue
from headrace.service.bodies import Body, Malformed, Predict
from headrace.service.host import Host, running
from headrace.service.reads import Reads
from headrace.service.refusal import RefusalError
from headrace.stream.processor.predictor import Predictor, answer_by_id
from headrace.stream.processor.records import Outcome, Prediction
from headrace.stream.processor.state import State
from headrace.stream.topics import Shard

MAX_WAITING = 10_000
_PREDICTIONS_A_TURN = 20
_LINGER_TURNS = 12
"""A transaction has a fixed cost, and a request takes four turns to get here from its socket."""
_IN_DOUBT = "it may or may not have been learned; trying again with the same id is safe"


class ShardHandler:
    """It keeps no runner, so a shard that moves away takes its memory with it."""

    def __init__(self, host: Host, shard: Shard, reads: Reads) -> None:
        self._host, self._shard, self._reads = host, shard, reads
        self._writes = BatchQueue(self._commit, _LINGER_TURNS)

    async def answer(self, batch: list[Body], explain: int) -> list[Any]:
        """Answer each body in its place. A rejected one does not spoil the others."""
        settings = running(self._host, self._shard).committer.state.settings
        answers: dict[int, Any] = {}
        reads = [at for at, body in enumerate(batch) if bodies.only_reads(body, settings)]
        turn = 1 if explain else _PREDICTIONS_A_TURN
        for start in range(0, len(reads), turn):
            some: dict[int, Any] = {at: batch[at] for at in reads[start : start + turn]}
            answers |= await self._read(partial(_predictions, some, explain))
        if writes := [at for at in range(len(batch)) if at not in answers]:
            outcomes = await self._write([batch[at] for at in writes])
            for at, outcome in zip(writes, outcomes, strict=True):
                answers[at] = await self._receipt(batch[at], outcome, explain)
        return [answers[at] for at in range(len(batch))]

    async def _read(self, look: Any) -> Any:
        runners = [running(self._host, self._shard)]
        return await self._reads.read(self._shard.stream, "predict", runners, look)

    async def _write(self, batch: list[Body]) -> list[Outcome]:
        """Return once the bodies are learned, or counted as rejected, and that is durable."""
        if not self._host.writable:
            raise RefusalError(403, "this stream learns from its files alone; use `serve`")
        if sum(map(len, self._writes.waiting.values())) + len(batch) > MAX_WAITING:
            raise RefusalError(429, f"over {MAX_WAITING:,} writes are waiting; slow down")
        try:
            return await self._writes.submit(batch, TIMEOUT_SECONDS)
        except TimeoutError:
            trouble = self._host.trouble(self._shard)
            problem = trouble.reason if trouble else f"{self._shard} is slow to commit"
        except HeadraceError as error:
            problem = str(error)
        raise RefusalError(503, f"{problem}; {_IN_DOUBT}")

    def _commit(self, batches: list[list[Body]]) -> list[list[Outcome]]:
        """Group commit: one transaction for all the requests that are waiting."""
        runner = running(self._host, self._shard)
        settings = runner.committer.state.settings
        inputs = [bodies.to_input(body, settings) for batch in batches for body in batch]
        outcomes = iter(runner.submit(inputs))
        return [list(islice(outcomes, len(batch))) for batch in batches]

    async def _receipt(self, body: Body, outcome: Outcome, explain: int) -> Any:
        prediction = outcome.prediction
        if outcome.status == "rejected":
            return _rejected(outcome.reason)
        if isinstance(body, Predict):
            if explain:
                id = str(body.id)
                return (
                    await self._read(lambda s: answer_by_id(s[0], id, explainer(explain)))
                    or prediction
                )
            return prediction
        receipt = {"status": outcome.status, "id": prediction.id if prediction else str(body.id)}
        extras = {"prediction": prediction, "note": outcome.reason}
        return receipt | {key: value for key, value in extras.items() if value}


def _predictions(
    batch: dict[int, Predict | Malformed], explain: int, states: list[State]
) -> dict[int, Any]:
    def one(body: Predict | Malformed) -> Prediction | dict[str, Any]:
        if isinstance(body, Malformed):
            return _rejected(body.reason)
        try:
            prediction = Predictor(states).predict(
                bodies.fields_of(body), to_id(body.id), explainer(explain)
            )
        except EventError as error:
            return _rejected(error)
        return prediction

    return {at: one(body) for at, body in batch.items()}


def _rejected(reason: object) -> dict[str, Any]:
    return {"status": "rejected", "error": str(reason)}
