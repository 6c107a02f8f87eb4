"""Runs the web console's own tests, in Chromium and against a real daemon.

Needs `npm ci` and `npm run build` in sdk/typescript first.
"""

import contextlib
import random
import shutil
import sqlite3

from e2e.test_typescript_sdk import run
from harness import ROOT

CONSOLE = ROOT / "api/console"
CROWD = 500


def run_node_test(name, **variables):
    print(run(CONSOLE, "node", "--test-reporter=spec", f"test/{name}", **variables))


def make_crowded_workspace(daemon):
    api = daemon.api.with_new_key(workspace="crowded")
    api.checked = False
    box = api.create(name="n" * 63)
    box.stop()
    dice = random.Random(1)
    taken = []
    for number in range(CROWD):
        if taken and dice.random() < 0.1:
            box.restore(dice.choice(taken))
        taken.append(box.snapshot(name=str(number).rjust(64, "w")))

    # How the scrub finds damage has tests of its own.
    (database,) = daemon.state.rglob("cairn.sqlite")
    with contextlib.closing(sqlite3.connect(database, isolation_level=None)) as db:
        newest = taken[-1]["id"]
        db.execute("UPDATE snapshots SET damage = 'a page has rotted' WHERE id = ?", [newest])


def test_the_layout_of_histories():
    run_node_test("lanes.test.js")


def test_in_chromium(start_daemon):
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    daemon = start_daemon(snapshot_limit=CROWD, audit=False)
    make_crowded_workspace(daemon)
    run_node_test("console.test.js", CAIRN_TEST_CHROMIUM=chromium, **daemon.environment)
