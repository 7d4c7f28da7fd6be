"""Using a stream's stored state, when no service runs it."""

from contextlib import closing

from msgspec import json, to_builtins

from headrace.cli.filter.answer import WORDS_SHOWN, Reply
from headrace.cli.filter.arguments import Options
from headrace.errors import ConfigError, EventError, LogError
from headrace.learners.river_adapter import trust
from headrace.producers.mail.assemble import mail_schema
from headrace.producers.mail.identity import SPAM, TARGET
from headrace.stream.core.answering import predict
from headrace.stream.core.records import AGAIN, Input
from headrace.stream.log.opening import open_log
from headrace.stream.log.protocol import Log
from headrace.stream.runner import Runner, prepare
from headrace.stream.settings import Settings
from headrace.stream.store.checkpoints import Notes
from headrace.stream.store.recovery import read_states
from headrace.stream.topics import Shard

_MAILS_PER_SNAPSHOT = 50
"""A snapshot writes the whole state, and each start learns again all that came after it."""


def ask_state(options: Options, id: str, fields: dict[str, str]) -> Reply:
    """Raise `LogError` if trying again may work."""
    trust.allow_modules(options.module)
    with closing(open_log(options.kafka, options.state, create=bool(options.learn))) as log:
        if options.learn or options.forget or options.keep:
            return _change(log, options, id, fields)
        state = max(read_states(log, options.stream), key=lambda each: each.counts.learned)
        return dict(to_builtins(predict(state, fields, explain=WORDS_SHOWN * options.why)))


def kafka_owner(options: Options) -> str | None:
    with closing(open_log(options.kafka, None)) as log:
        return log.holder(
            Notes(log, options.stream).group(), Shard(options.stream).place("journal")
        )


def _change(log: Log, options: Options, id: str, fields: dict[str, str]) -> Reply:
    shard, *others = prepare(log, options.stream, _settings(log, options))
    if others:
        raise ConfigError(f"stream {options.stream!r} has shards; change it through its service")
    with log.borrow(Notes(log, options.stream).group(), [shard.place("journal")]) as held:
        if not held:
            raise LogError(f"another headrace is running stream {options.stream!r}")
        # The last owner may have changed the settings just before it let go.
        with closing(Runner(log, shard, _settings(log, options))) as runner:
            owner = runner.owner
            why = predict(owner.state, fields, explain=WORDS_SHOWN).why if options.why else None
            if (target := owner.state.settings.target) is None:
                raise ConfigError(f"stream {options.stream!r} has no target, so it is no filter")
            [outcome] = owner.take([_input(options, target, id, fields)])
            if owner.mark.batch % _MAILS_PER_SNAPSHOT == 0:
                runner.tidy()
    if outcome.status == "rejected":
        raise EventError(outcome.reason)
    if options.keep:
        return dict(to_builtins(outcome.prediction), why=why)
    return {"status": outcome.status, "note": outcome.reason}


def _input(options: Options, target: str, id: str, fields: dict[str, str]) -> Input:
    if options.forget:
        return Input("forget", json.encode({"id": id}), "filter")
    return Input(
        "event",
        json.encode(fields | {target: options.learn, AGAIN: bool(options.learn)}),
        "filter",
        id=id,
    )


def _settings(log: Log, options: Options) -> Settings:
    if stored := Notes(log, options.stream).settings():
        return stored
    if not options.learn:
        raise ConfigError(f"no stream {options.stream!r} has run on {log}")
    mail = mail_schema()
    return Settings(target=TARGET, task=mail.task, id=mail.id, columns=mail.columns, positive=SPAM)
