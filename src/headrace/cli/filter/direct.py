"""Using a stream's stored state, when no service runs it."""

from contextlib import closing

from msgspec import json, to_builtins

from headrace.cli.filter.answer import WORDS_SHOWN, Reply
from headrace.cli.filter.arguments import Options
from headrace.errors import ConfigError, EventError, LogError
from headrace.explain.reasons import explainer
from headrace.learners.river_adapter import trust
from headrace.producers.mail.assemble import mail_schema
from headrace.producers.mail.identity import SPAM, TARGET
from headrace.stream.log.opening import open_log
from headrace.stream.log.protocol import Log
from headrace.stream.processor.predictor import Predictor
from headrace.stream.processor.records import AGAIN, Input
from headrace.stream.runtime.task import StreamTask, prepare
from headrace.stream.settings import Settings
from headrace.stream.store.metadata import Metadata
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
        predictor = Predictor(read_states(log, options.stream))
        return dict(
            to_builtins(predictor.predict(fields, None, explainer(WORDS_SHOWN * options.why)))
        )


def kafka_owner(options: Options) -> str | None:
    with closing(open_log(options.kafka, None)) as log:
        return log.holder(
            Metadata(log, options.stream).group(), Shard(options.stream).place("journal")
        )


def _change(log: Log, options: Options, id: str, fields: dict[str, str]) -> Reply:
    shard, *others = prepare(log, options.stream, _settings(log, options))
    if others:
        raise ConfigError(f"stream {options.stream!r} has shards; change it through its service")
    with log.borrow(Metadata(log, options.stream).group(), [shard.place("journal")]) as held:
        if not held:
            raise LogError(f"another headrace is running stream {options.stream!r}")
        # The last owner may have changed the settings just before it let go.
        with closing(StreamTask(log, shard, _settings(log, options))) as runner:
            committer = runner.committer
            why = (
                Predictor([committer.state]).predict(fields, None, explainer(WORDS_SHOWN)).why
                if options.why
                else None
            )
            if (target := committer.state.settings.target) is None:
                raise ConfigError(f"stream {options.stream!r} has no target, so it is no filter")
            [outcome] = committer.take([_input(options, target, id, fields)])
            if committer.mark.batch % _MAILS_PER_SNAPSHOT == 0:
                runner.checkpoint()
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
    if stored := Metadata(log, options.stream).settings():
        return stored
    if not options.learn:
        raise ConfigError(f"no stream {options.stream!r} has run on {log}")
    mail = mail_schema()
    return Settings(target=TARGET, task=mail.task, id=mail.id, columns=mail.columns, positive=SPAM)
