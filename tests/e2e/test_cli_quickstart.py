"""deploy/quickstart, run as a newcomer would, but on a state directory and a port of its own."""

import os
import re
import signal
import subprocess
from pathlib import Path

from harness.paths import BUILD, ROOT
from harness.waiting import wait_for
from test_cli_support import Cairn


def quickstart(build, state):
    settings = {"CAIRN_BUILD_DIR": build, "CAIRN_STATE_DIR": state, "CAIRN_LISTEN": "127.0.0.1:0"}
    settings["CAIRN_NETWORK"] = "off"
    return subprocess.run(
        [ROOT / "deploy/quickstart"], env=os.environ | settings, capture_output=True, text=True
    )


def assert_shows_a_rollback(result):
    assert result.returncode == 0, result
    answers = re.findall(r"process (\d+) has counted to (\d+)", result.stdout)
    assert [count for _, count in answers] == ["1", "2", "3", "4", "3"]
    assert {pid for pid, _ in answers} == set(re.findall(r"killed \(pid (\d+)", result.stdout))


def test_the_quickstart_starts_a_daemon_once_and_rolls_a_process_back(booted_state, tmp_path):
    build = BUILD if (BUILD / "build.ninja").exists() else tmp_path / "build"
    state = tmp_path / "my state"
    subprocess.run(["cp", "--archive", "--sparse=always", booted_state, state], check=True)

    first = quickstart(build, state)
    stop_advice = re.search(r"^  kill (\d+)$", first.stdout, re.M)
    assert stop_advice, first
    cairn = Cairn(CAIRN_STATE_DIR=state)
    try:
        assert_shows_a_rollback(first)
        second = quickstart(build, state)
        assert_shows_a_rollback(second)
        assert "Using the daemon that is running" in second.stdout
    finally:
        cairn.run("delete", *re.findall(r"sbx_\w+", cairn("list")))
        os.kill(int(stop_advice[1]), signal.SIGTERM)

    descriptors = Path("/proc", stop_advice[1], "fd/0")
    wait_for(lambda: not descriptors.exists(), "the daemon to stop")
    assert "cannot reach" in cairn.fails("list")
