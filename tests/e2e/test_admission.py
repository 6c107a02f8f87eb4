"""Limits on what runs, and what happens when memory runs short all the same."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.machines import RAM, assert_nothing_strays, await_status, in_background, refusal
from harness import wait_for


def test_the_running_limit_counts_every_way_to_start(start_daemon):
    api = start_daemon(running_limit=1).api
    stopped = api.create()
    snapshot = stopped.snapshot()
    stopped.stop()
    running = stopped.fork()

    for call in api.create, stopped.start, stopped.fork, running.fork:
        error = refusal(call)
        assert (error.code, "running-limit" in error.message) == ("node_full", True)
    assert refusal(api.create, snapshot_id=snapshot["id"]).code == "node_full"
    assert [record["status"] for record in api.sandboxes()] == ["stopped", "running"]

    running.restore(running.snapshot())
    running.delete()
    assert stopped.start()["status"] == "running"


def test_a_burst_fills_the_host_and_no_more(start_daemon):
    daemon = start_daemon(running_limit=3)
    with ThreadPoolExecutor(12) as pool:
        burst = [pool.submit(daemon.api.create) for _ in range(12)]

    assert [call.exception().code for call in burst if call.exception()] == ["node_full"] * 9
    assert [call.result().sh("echo up") for call in burst if not call.exception()] == ["up"] * 3
    assert_nothing_strays(daemon)


@pytest.mark.parametrize(
    "setting, lacking", [("memory_reserve_mb", "memory"), ("disk_reserve_mb", "disk")]
)
def test_the_hosts_reserves_are_kept(start_daemon, setting, lacking):
    api = start_daemon(**{setting: 2**31 - 1}).api
    error = refusal(api.create)
    assert (error.code, lacking in error.message) == ("node_full", True)
    assert api.sandboxes() == []


def test_a_child_is_charged_only_the_memory_that_is_its_own(start_daemon):
    api = start_daemon(memory_limit_mb=400, memory_headroom_mb=32).api
    box = api.create().install_load()
    holds = box.sh(f"load fill {RAM} 110 1; load check {RAM}")
    box.stop()

    error = refusal(box.forks, 6)
    assert (error.code, "memory" in error.message) == ("node_full", True)
    children = [*box.forks(3), box.fork()]
    assert [child.sh(f"load check {RAM}") for child in children] == [holds] * 4


def test_memory_pressure_stops_the_largest_sandbox_and_keeps_its_ram(start_daemon):
    daemon = start_daemon(memory_headroom_mb=0)
    modest, greedy = daemon.api.create(), daemon.api.create().install_load()
    holds = greedy.sh(f"load fill {RAM} 16 1; load check {RAM}")
    daemon.restart(memory_limit_mb=256)
    pid = in_background(greedy, "sleep 0.2; load fill /tmp/more 160 2; exec sleep infinity")

    assert "memory" in await_status(greedy, "stopped")
    assert modest.sh("echo unharmed") == "unharmed"
    assert greedy.start()["status_reason"] is None
    assert greedy.sh(f"kill -0 {pid}; load check {RAM}") == holds
    assert modest.record()["status"] == "running"


def test_relief_that_fails_is_tried_again(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create().install_load()
    daemon.restart(memory_limit_mb=128)
    daemon.arm_fault(3, "eio")
    in_background(box, f"sleep 0.2; load fill {RAM} 110 1")
    wait_for(lambda: not daemon.fault_file.exists(), "the first try")
    assert "memory" in await_status(box, "stopped")
