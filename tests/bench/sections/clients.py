"""What each client adds to a snapshot and a restore.

A client here is a context that gives two functions: one snapshots a sandbox and gives the
snapshot's id, and the other restores that.
"""

import contextlib
import http.client
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from cairn import Cairn
from harness import ROOT

from ..command import finish_command, start_command

BARE = "the bare HTTP call"
WARM_UP_ROUNDS = 2


@contextlib.contextmanager
def bare_http(daemon):
    connection = http.client.HTTPConnection(urlsplit(daemon.api.url).netloc)
    headers = {"Authorization": f"Bearer {daemon.api.key}", "Content-Type": "application/json"}

    def post(path, **body):
        connection.request("POST", path, json.dumps(body).encode() if body else None, headers)
        response = connection.getresponse()
        reply = json.load(response)
        assert response.status < 300, reply
        return reply

    with contextlib.closing(connection):
        yield (
            lambda sandbox: post("/v1/snapshots", sandbox_id=sandbox)["id"],
            lambda snapshot: post(f"/v1/snapshots/{snapshot}/restore"),
        )


@contextlib.contextmanager
def typescript_sdk(daemon):
    built = ROOT / "sdk/typescript/dist"
    assert built.exists(), f"run `npm ci && npm run build` in {built.parent}"
    with subprocess.Popen(
        ["node", Path(__file__).with_suffix(".mjs")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **daemon.environment},
    ) as node:

        def call(method, target):
            print(method, target, file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield (
            lambda sandbox: call("create", sandbox)["id"],
            lambda snapshot: call("restore", snapshot),
        )


@contextlib.contextmanager
def python_sdk(daemon):
    with Cairn(base_url=daemon.api.url, api_key=daemon.api.key) as client:
        yield lambda sandbox: client.snapshots.create(sandbox).id, client.snapshots.restore


@contextlib.contextmanager
def command(daemon):
    def call(verb, target):
        return json.loads(finish_command(start_command(daemon, "snapshot", verb, "--json", target)))

    yield lambda sandbox: call("create", sandbox)["id"], lambda snapshot: call("restore", snapshot)


CLIENTS = {
    BARE: bare_http,
    "the TypeScript SDK": typescript_sdk,
    "the Python SDK": python_sdk,
    "the command": command,
}


def run(bench, report):
    snapshots = {name: report.series(f"Snapshot through {name}") for name in CLIENTS}
    restores = {name: report.series(f"Restore through {name}") for name in CLIENTS}
    with bench.cairn(spares=0) as daemon, contextlib.ExitStack() as stack:
        box = bench.sandbox(daemon)
        clients = {name: stack.enter_context(client(daemon)) for name, client in CLIENTS.items()}
        for snapshot, restore in list(clients.values()) * WARM_UP_ROUNDS:
            restore(snapshot(box.id))

        for name, (snapshot, restore) in list(clients.items()) * len(bench.quick_rounds):
            with snapshots[name].timing():
                taken = snapshot(box.id)
            with restores[name].timing():
                restore(taken)

    for times in snapshots, restores:
        bare = times.pop(BARE)
        for series in times.values():
            report.adds_at_most(series.label, series, bare, 10)
    report.note(
        "The clients take turns on one idle guest. The baseline and the SDKs keep their "
        "connections open; the command is timed from its start to its exit."
    )
