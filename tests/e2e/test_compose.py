"""The compose file is valid, and its commands and settings work without Docker.

Only addresses and paths are changed, to free ports on loopback and a temporary folder.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from broker import free_port
from headrace.client import Client
from tests import needs
from tests.support import running, until

pytestmark = pytest.mark.long

COMPOSE = needs.ROOT / "docker-compose.yml"


def test_the_file_is_valid():
    subprocess.run([needs.program("docker-compose"), "-f", COMPOSE, "config", "-q"], check=True)


@pytest.mark.xdist_group("compose")
def test_its_broker_service_and_replay_work_together(new_broker, tmp_path):
    broker = new_broker()
    ports = {"19092": broker.port} | {port: free_port() for port in ("9092", "19093", "8470")}

    def localised(path):
        text = path.read_text().replace("0.0.0.0", "127.0.0.1").replace("://:", "://127.0.0.1:")
        text = re.sub(r"\b(1?909[23]|8470)\b", lambda port: str(ports[port[0]]), text)
        return re.sub(r"kafka:(?=\d{4})", "127.0.0.1:", text)

    services = yaml.safe_load(localised(COMPOSE))["services"]
    broker.properties = {
        key.removeprefix("KAFKA_").lower().replace("_", "."): value
        for key, value in services["kafka"]["environment"].items()
        if key.startswith("KAFKA_")
    } | {"log.dirs": broker.properties["log.dirs"]}
    broker.start()

    Path("headrace.toml").write_text(localised(needs.ROOT / "compose" / "headrace.toml"))
    subprocess.run([sys.executable, shutil.copy(needs.ROOT / "compose/sample.py", ".")], check=True)
    health = [sys.executable, *services["headrace"]["healthcheck"]["test"][2:]]
    with running(*services["headrace"]["command"], env=os.environ | {"HEADRACE_TOKEN": "t"}):
        until(lambda: subprocess.run(health, capture_output=True).returncode == 0)
        with (
            running(*services["replay"]["command"]),
            running(*services["replay-phishing"]["command"]),
            running(*services["replay-chicks"]["command"]),
            Client(f"http://127.0.0.1:{ports['8470']}", "t") as client,
        ):
            until(lambda: client.report("shuttle")["learned"] > 1_000)
            assert client.report("shuttle")["answer"]["rolling"]["accuracy"] > 0.95
            until(
                lambda: min(client.report(name)["learned"] for name in ("phishing", "chicks")) > 20
            )
            reports = [client.report(name) for name in ("shuttle", "phishing", "chicks")]
            assert sum(":" in model for report in reports for model in report["models"]) == 4
            assert not any("set_aside" in report for report in reports)
    broker.kill()
