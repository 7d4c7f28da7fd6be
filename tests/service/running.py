"""Starting the real command as a service, on a free port."""

import os
import re
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from subprocess import Popen
from uuid import uuid4

import httpx
import tomli_w

from tests.support import KINDS, running, until

PARCELS = {"target": "y", "columns": KINDS, "models": ["multinomial-nb", "linear"]}
STREAMS = {"parcels": PARCELS, "weights": {"target": "y", "task": "regression"}}


@dataclass
class Service:
    process: Popen
    url: str
    output: Path
    http: httpx.Client

    def post(self, path, body):
        return self.http.post(f"/streams/{path}", json=body)

    def report(self, stream):
        return self.http.get(f"/streams/{stream}").json()

    def is_ready(self):
        with suppress(httpx.TransportError):
            return self.http.get("/readyz").status_code == 200
        return False


@contextmanager
def start_service(folder, config, *options, token="", ready=True):
    path, output = folder / "headrace.toml", folder / f"{uuid4().hex}.log"
    path.write_text(tomli_w.dumps({key: value for key, value in config.items() if value}))
    environment = os.environ | {"HEADRACE_TOKEN": token}
    with (
        output.open("w") as log,
        running("serve", path, "--port", "0", *options, stderr=log, env=environment) as process,
    ):

        def address():
            assert process.poll() is None, output.read_text()
            return re.search(r"http://[\d.:]+", output.read_text())

        url = until(address)[0]
        with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
            service = Service(process, url, output, http)
            if ready:
                until(service.is_ready)
            yield service


def learn_bodies(rows, prefix=None):
    return [
        {"features": {key: row[key] for key in KINDS}, "label": row["y"]}
        | ({"id": f"{prefix}{n}"} if prefix else {})
        for n, row in enumerate(rows)
    ]
