"""Why a shard is stopped or slow in this process. It is no part of the stream's state."""

from typing import Literal

from msgspec import Struct

from headrace.errors import ConfigError, HeadraceError, LogError
from headrace.stream.runtime.task import StreamTask
from headrace.stream.topics import Shard

SLOW_STEP_SECONDS = 2.0
SLOW_BATCH_SECONDS = 10.0

Cause = Literal["recovering", "slow", "input", "log", "configuration", "damage", "bug"]


class Trouble(Struct, frozen=True):
    stream: str
    shard: int
    cause: Cause
    reason: str
    """One line, which names the shard."""

    @classmethod
    def of(cls, shard: Shard, cause: Cause, predicate: str) -> "Trouble":
        return cls(shard.stream, shard.number, cause, f"{shard} {predicate}")


def of_error(shard: Shard, error: Exception) -> Trouble:
    if isinstance(error, LogError):
        return Trouble.of(shard, "log", f"has stopped, and will try again: {error}")
    if isinstance(error, HeadraceError):
        cause: Cause = "configuration" if isinstance(error, ConfigError) else "damage"
        return Trouble.of(shard, cause, f"has stopped: {error}")
    # The message of an unforeseen error may quote a record.
    return Trouble.of(shard, "bug", f"has stopped: a bug raised {type(error).__name__}")


def of_task(task: StreamTask) -> Trouble | None:
    """Look at a running shard, without waiting for any of its locks."""
    if task.committer.state_lock.held_seconds() > SLOW_STEP_SECONDS:
        why = f"one step, read or snapshot of its models has taken over {SLOW_STEP_SECONDS:g} s"
        return Trouble.of(task.shard, "slow", f"is slow: {why}")
    if task.write_lock.held_seconds() > SLOW_BATCH_SECONDS:
        why = f"one batch has taken over {SLOW_BATCH_SECONDS:g} s to learn and commit"
        return Trouble.of(task.shard, "slow", f"is slow: {why}")
    if unread := task.source.blocked:
        return Trouble.of(task.shard, "input", f"cannot read all of its input: {unread}")
    return None
