"""What each client adds to a call.

A client here is a context that gives a function for each action, on one sandbox. `snapshot` and
`fork` give an id, `restore` takes one, and `list` gives the number of snapshots.
"""

import contextlib
import functools
import http.client
import json
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from cairn import Cairn
from harness import ROOT, Box

from ..command import finish_command, start_command
from ..setting import await_spares

BARE = "the bare HTTP call"
LISTED = 500
ACTIONS = {
    "snapshot": "Snapshot",
    "restore": "Restore",
    "exec": "Running `true`",
    "fork": "Fork",
    "list": f"Listing {LISTED} snapshots",
}


@contextlib.contextmanager
def bare_http(daemon, box):
    connection = http.client.HTTPConnection(urlsplit(daemon.api.url).netloc)
    headers = {"Authorization": f"Bearer {daemon.api.key}", "Content-Type": "application/json"}

    def call(method, path, **body):
        connection.request(method, path, json.dumps(body).encode() if body else None, headers)
        response = connection.getresponse()
        reply = json.load(response)
        assert response.status < 300, reply
        return reply

    with contextlib.closing(connection):
        yield {
            "snapshot": lambda: call("POST", "/v1/snapshots", sandbox_id=box.id)["id"],
            "restore": lambda snapshot: call("POST", f"/v1/snapshots/{snapshot}/restore"),
            "exec": lambda: call("POST", f"{box.path}/exec", argv=["true"]),
            "fork": lambda: call("POST", f"{box.path}/fork")["id"],
            "list": lambda: len(call("GET", f"/v1/snapshots?sandbox={box.id}")["snapshots"]),
        }


def start_node(daemon, script, *arguments):
    built = ROOT / "sdk/typescript/dist"
    assert built.exists(), f"run `npm ci && npm run build` in {built.parent}"
    return subprocess.Popen(
        ["node", Path(__file__).with_name(script), *arguments],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env={**os.environ, **daemon.environment},
    )


@contextlib.contextmanager
def typescript_sdk(daemon, box):
    with start_node(daemon, "clients.mjs", box.id) as node:

        def call(*words):
            print(*words, file=node.stdin, flush=True)
            return json.loads(node.stdout.readline())

        yield {action: functools.partial(call, action) for action in ACTIONS}


@contextlib.contextmanager
def python_sdk(daemon, box):
    with Cairn(base_url=daemon.api.url, api_key=daemon.api.key) as client:
        sandbox = client.sandboxes.get(box.id)
        yield {
            "snapshot": lambda: sandbox.snapshot().id,
            "restore": client.snapshots.restore,
            "exec": lambda: sandbox.exec(["true"]),
            "fork": lambda: sandbox.fork().id,
            "list": lambda: len(sandbox.snapshots()),
        }


@contextlib.contextmanager
def command(daemon, box):
    def call(*arguments):
        return finish_command(start_command(daemon, *arguments)).decode()

    yield {
        "snapshot": lambda: json.loads(call("snapshot", "create", "--json", box.id))["id"],
        "restore": lambda snapshot: call("snapshot", "restore", "--json", snapshot),
        "exec": lambda: call("exec", box.id, "--", "true"),
        "fork": lambda: call("fork", box.id).strip(),
        "list": lambda: call("snapshot", "list", box.id).count("snp_"),
    }


CLIENTS = {
    BARE: bare_http,
    "the TypeScript SDK": typescript_sdk,
    "the Python SDK": python_sdk,
    "the command": command,
}


def sample_quick_actions(daemon, client, times):
    with times["snapshot"].timing():
        taken = client["snapshot"]()
    with times["restore"].timing():
        client["restore"](taken)
    for _ in range(2):  # The emulator translates the guest's code anew after a restore.
        client["exec"]()
    with times["exec"].timing():
        client["exec"]()
    daemon.api.delete_snapshot({"id": taken})


def sample_slow_actions(daemon, client, times):
    await_spares(daemon)
    with times["list"].timing():
        assert client["list"]() == LISTED
    with times["fork"].timing():
        child = client["fork"]()
    Box(daemon.api, child).delete()


def sample_console(bench, daemon, box, times):
    rounds = str(len(bench.rounds))
    with start_node(daemon, "console.mjs", shutil.which("chromium"), box.id, rounds) as node:
        for line in node.stdout:
            for action, sample in json.loads(line).items():
                times[action].add(sample)
    assert node.returncode == 0


def run(bench, report):
    times = {
        name: {action: report.series(f"{what} through {name}") for action, what in ACTIONS.items()}
        for name in [*CLIENTS, "the console"]
    }
    with bench.cairn() as daemon, contextlib.ExitStack() as stack:
        box = bench.sandbox(daemon)
        clients = {name: stack.enter_context(use(daemon, box)) for name, use in CLIENTS.items()}
        for name, client in list(clients.items()) * len(bench.quick_rounds):
            sample_quick_actions(daemon, client, times[name])

        for _ in range(LISTED):
            box.snapshot()
        for name, client in list(clients.items()) * len(bench.rounds):
            sample_slow_actions(daemon, client, times[name])
        await_spares(daemon)
        sample_console(bench, daemon, box, times["the console"])

    for action in "snapshot", "restore":
        for name in list(CLIENTS)[1:]:
            series = times[name][action]
            report.adds_at_most(series.label, series, times[BARE][action], 10)
    report.note(
        "The clients take turns on one idle guest. The baseline and the SDKs keep their "
        "connections open; the command is timed from its start to its exit."
    )
    report.note(
        f"The console shows those {LISTED} snapshots throughout. It is timed from a click until "
        "its dialog has gone, and for the list from the start of loading the page."
    )
