"""`run --state` is killed, interrupted or out of disk, and goes on as if it had not been."""

import resource
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import headrace, headrace_json, rows, running, until, write_csv

pytestmark = pytest.mark.long

OPTIONS = ["--target", "y", "--model", "gaussian-nb", "--label-delay", "10"]


@pytest.fixture(scope="module")
def big(tmp_path_factory):
    folder = tmp_path_factory.mktemp("big")
    data = write_csv(folder / "parcels.csv", rows(12_000))
    headrace("run", data, *OPTIONS, "--predictions", folder / "expected.jsonl")
    return data, (folder / "expected.jsonl").read_bytes()


def command(big):
    return ["run", big[0], *OPTIONS, "--state", "kept", "--predictions", "out.jsonl"]


def written():
    return Path("out.jsonl").read_bytes() if Path("out.jsonl").exists() else b""


def test_signals_lose_and_double_nothing(big):
    for stop, status in [(signal.SIGKILL, -9), (signal.SIGINT, 0), (signal.SIGTERM, 0)]:
        size = len(written())
        with running(*command(big), "--rate", "500", stdout=subprocess.PIPE) as process:
            until(lambda size=size: len(written()) > size + 50_000)
            process.send_signal(stop)
            assert process.wait() == status
        assert len(written()) < len(big[1])
    for _ in range(2):
        assert headrace_json(*command(big))["learned"] == 12_000
        assert written() == big[1]


def test_a_full_disk_stops_with_a_clear_message_and_loses_nothing(big):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (900_000, 900_000))

    failed = headrace(*command(big)[:-2], status=1, preexec_fn=small_disk)
    assert "free some disk space" in failed.stderr.splitlines()[-1]
    assert 0 < headrace_json("inspect", "parcels", "--state", "kept")["learned"] < 12_000
    headrace(*command(big))
    assert written() == big[1]
