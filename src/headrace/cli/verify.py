"""`headrace verify`."""

from dataclasses import asdict

from headrace.cli.console import print_json, printable
from headrace.cli.options import AsJson, LogOptions, Stream, Where
from headrace.errors import ConfigError
from headrace.stream.topics import shards_of


def verify(stream: Stream, /, *, as_json: AsJson = False, where: Where = LogOptions()) -> int:
    """Learn a stream's retained journal again, and compare with what was published."""
    from headrace.stream.store.verify import verify as verify_shard

    with where.open(create=False) as log:
        verdicts = [verify_shard(log, shard) for shard in shards_of(log, stream)]
        if not verdicts:
            raise ConfigError(f"no stream {stream!r} has run on {log}")
    agrees = not any(verdict.difference for verdict in verdicts)
    if as_json:
        print_json({"stream": stream, "agrees": agrees, "shards": list(map(asdict, verdicts))})
        return 0 if agrees else 1

    for verdict in verdicts:
        if verdict.difference:
            print(f"{verdict.shard} differs: {printable(verdict.difference)}")
            continue
        print(
            f"{verdict.shard} agrees: {verdict.events:,} events from event "
            f"{verdict.after_event + 1:,} on give the {verdict.records:,} records published."
        )
        for topic in verdict.hash_only:
            print(f"  Records of {topic} have expired, and were checked by hash alone.")
    return 0 if agrees else 1
