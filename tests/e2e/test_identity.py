"""Time, randomness and names after a restore, a start or a fork."""

import time

from e2e.machines import await_file, in_background


def assert_has_the_hosts_time(box):
    before = time.time()
    seen = float(box.sh("date +%s.%N"))
    assert before - 1 < seen < time.time() + 1


def test_the_first_command_sees_the_hosts_time(box):
    assert_has_the_hosts_time(box)
    snapshot = box.snapshot()
    box.stop()
    time.sleep(2)
    assert_has_the_hosts_time(box.fork())
    box.start()
    assert_has_the_hosts_time(box)
    box.restore(snapshot)
    assert_has_the_hosts_time(box)


def test_pauses_do_not_add_up_to_drift(api, box):
    paused_ms = 0
    while paused_ms < 2000:
        snapshot = box.snapshot()
        paused_ms += snapshot["pause_ms"]
        api.delete_snapshot(snapshot)
    assert_has_the_hosts_time(box)


def test_the_first_random_bytes_differ(box):
    snapshot = box.snapshot()
    draw = "od -An -N16 -tx8 /dev/urandom"
    drawn = [member.sh(draw) for member in [*box.forks(2), box]]
    for _ in range(2):
        box.restore(snapshot)
        drawn.append(box.sh(draw))
    assert len(set(drawn)) == 5


def test_a_running_process_draws_different_randomness_in_two_children(box):
    """Each draw follows a reading of the clock, which two guests share only up to the fork."""
    draw = "echo $EPOCHREALTIME $SRANDOM$SRANDOM"
    pid = in_background(
        box,
        f"""while read name </etc/hostname; [ "$name" = $HOSTNAME ]; do {draw}; done >/run/log
        for _ in {{1..50}}; do {draw}; done >>/run/log; echo >/run/done""",
    )
    await_file(box, "/run/log")
    children = box.forks(2)
    box.sh(f"kill {pid}")

    logs = []
    for child in children:
        await_file(child, "/run/done")
        logs.append(dict(map(str.split, child.sh("tail -n 10000 /run/log").splitlines())))
    first, second = ({log[at] for at in log.keys() - other} for log, other in [logs, logs[::-1]])
    assert min(len(first), len(second)) > 40
    assert not first & second


def test_forks_have_their_own_names_and_a_restore_keeps_them(api, box):
    def names(member):
        printed = member.sh("hostname; cat /etc/hostname /etc/machine-id")
        hostname, in_file, machine_id = printed.split()
        assert hostname == in_file
        return hostname, machine_id

    own = names(box)
    snapshot = box.snapshot()
    child, stranger = box.fork(), api.create(snapshot_id=snapshot["id"])
    childs = names(child)
    assert len({*own, *childs, *names(stranger)}) == 6

    box.restore(snapshot)
    child.restore(child.snapshot())
    child.stop()
    child.start()
    assert (names(box), names(child)) == (own, childs)


def test_resume_hooks_run_in_order_before_the_call_returns(box):
    box.sh(
        """mkdir -p /etc/cairn/resume.d; cd /etc/cairn/resume.d; : >/run/ran
        printf '#!/bin/sh\\nsleep 0.3; echo slow >>/run/ran; exit 1\\n' >10-slow
        printf '#!/bin/sh\\nhostname >>/run/ran\\n' | tee 20-name 30-not-executable
        chmod +x 10-slow 20-name"""
    )
    snapshot = box.snapshot()
    child = box.fork()
    assert child.sh("cat /run/ran").split() == ["slow", child.sh("hostname")]
    assert box.sh("cat /run/ran") == ""
    box.restore(snapshot)
    assert box.sh("cat /run/ran").split() == ["slow", box.sh("hostname")]


def test_a_hung_guest_is_snapshotted_restored_and_rescued(box):
    healthy = box.snapshot()
    assert box.exec(argv=["sh", "-c", "echo c >/proc/sysrq-trigger"], timeout_ms=500)["timed_out"]
    box.restore(box.snapshot())
    assert box.exec(argv=["true"], timeout_ms=200)["timed_out"]
    box.restore(healthy)
    assert_has_the_hosts_time(box)


def test_a_guest_that_was_captured_while_stalled_catches_up(box):
    """A real-time loop keeps the agent from the only processor for some seconds.

    Setting the clock back stands for a long pause.
    """
    hostname = box.sh("date --set '1 minute ago' >/dev/null; hostname")
    spin = "for ((end = SECONDS + 5; SECONDS < end; )); do :; done"
    assert box.exec(argv=["chrt", "-f", "99", "bash", "-c", spin], timeout_ms=500)["timed_out"]
    child = box.fork()
    assert_has_the_hosts_time(child)
    assert child.sh("hostname") != hostname
    assert box.sh("hostname") == hostname
    assert_has_the_hosts_time(box)
