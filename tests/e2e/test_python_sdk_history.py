"""Diffs, the files of snapshots, their tree and its bisection through the Python SDK."""

import asyncio
import math
import random
from types import SimpleNamespace

import cairn
from cairn.bisection import search
from test_python_sdk_support import fails_with, sh

pytest_plugins = ["test_python_sdk_support"]


def test_a_change_is_seen_and_undone(sdk, sdk_box):
    sh(sdk_box, r"echo one > text; echo odd > $(printf '\377')")
    before = sdk_box.snapshot()
    sh(sdk_box, r"echo two > text; rm $(printf '\377'); sleep 4321 >&- 2>&- &")

    diff = sdk.snapshots.diff(before.id, path=".", patch=True, page_size=1)
    text, odd = diff.files
    assert (text.change, text.after.mode) == ("modified", 0o644) and "-one\n+two\n" in text.patch
    assert (odd.path, odd.change, odd.after) == ("/workspace/\udcff", "deleted", None)
    assert "sleep 4321" in [process.command for process in diff.processes.started]

    files = sdk.snapshots.files(before.id)
    assert (files.list(), files.read("text")) == (["text", "\udcff"], b"one\n")
    assert files.restore(odd.path) == cairn.RestoredPath(path=odd.path, restored=1, removed=0)
    assert sh(sdk_box, "cat *") == "two\nodd"


def test_a_branching_history_is_drawn_and_bisected(sdk, sdk_box):
    root = sdk_box.snapshot()
    aside = sdk_box.snapshot()
    sdk_box.restore(root).files.write("fault", "")
    faulty = sdk_box.snapshot()
    (tree,) = sdk_box.history()
    assert (tree.snapshot, [node.snapshot for node in tree.children]) == (root, [aside, faulty])

    heard = []
    found = sdk_box.bisect(["test", "!", "-e", "fault"], on_step=heard.append)
    assert (found.last_good, found.first_bad, found.steps) == (root, faulty, heard)
    assert [box.id for box in sdk.sandboxes.list()] == [sdk_box.id]
    with fails_with("invalid_request", match="no ancestor"):
        sdk_box.bisect("true", good=aside.id)


def test_bisect_passes_over_snapshots_that_are_deleted_meanwhile(api, relayed_box, sdk_relay):
    good, lost, head = [relayed_box.snapshot() for _ in range(3)]
    sdk_relay.spoil("GET /v1/snapshots", answer=lambda _: api.delete_snapshot(vars(head)))
    sdk_relay.spoil("POST /v1/sandboxes ", answer=lambda _: api.delete_snapshot(vars(lost)))

    found = relayed_box.bisect(["true"])
    assert (found.last_good, found.untested, found.first_bad) == (good, [lost], None)


def test_the_search_finds_any_fault_in_few_steps():
    dice = random.Random(1)
    for _ in range(200):
        count = dice.randint(1, 30)
        fault = dice.randint(0, count)
        line = [SimpleNamespace(id=n, damage=dice.random() < 0.1) for n in range(count)]
        unsure = {n for n in range(count) if dice.random() < 0.1}

        async def run(snapshot):
            assert not snapshot.damage
            code = 125 if snapshot.id in unsure else int(snapshot.id >= fault)
            return SimpleNamespace(exit_code=code)

        found = asyncio.run(search(line, run, None))
        sound = [it.id for it in line if not it.damage and it.id not in unsure]
        good = max((n for n in sound if n < fault), default=-1)
        bad = min((n for n in sound if n >= fault), default=count)
        padded = [*line, None]
        assert (found.last_good, found.first_bad) == (padded[good], padded[bad])
        assert found.untested == line[good + 1 : bad]
        assert len(found.steps) <= 1 + math.ceil(math.log2(count)) + len(unsure)
