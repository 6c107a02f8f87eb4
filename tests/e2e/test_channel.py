"""Commands and transfers that are under way when a sandbox is captured, rewound or ended."""

import hashlib
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from e2e.machines import await_file, refusal

WAIT_FOR_GO = "until [ -e /run/go ]; do sleep 0.05; done"


@pytest.fixture
def pool():
    executor = ThreadPoolExecutor()
    yield executor
    executor.shutdown(wait=False)  # deleting the sandboxes ends whatever is left


def assert_all_answer_at_once(box, snapshots):
    for snapshot in snapshots:
        box.restore(snapshot)
        assert box.sh("cat", stdin="first", timeout_ms=30_000) == "first"
    child = box.api.create(snapshot_id=snapshots[0]["id"])
    assert child.sh("cat", stdin="first", timeout_ms=30_000) == "first"


def test_snapshots_during_an_upload(box, pool):
    block, digest = os.urandom(1 << 20), hashlib.md5()
    flowing, enough = threading.Event(), threading.Event()

    def blocks():
        for number in range(1024):
            digest.update(block)
            yield block
            if number == 16:  # more than the sockets on the way can hold
                flowing.set()
            if enough.is_set():
                return

    upload = pool.submit(
        box.api.http.put, f"{box.path}/files", params={"path": "large"}, content=blocks()
    )
    assert flowing.wait(120)
    snapshots = [box.snapshot() for _ in range(3)]
    enough.set()
    upload.result().raise_for_status()
    assert box.sh("md5sum <large").split()[0] == digest.hexdigest()
    assert_all_answer_at_once(box, snapshots)


def test_snapshots_during_a_download_that_flows_and_one_that_stalls(box, pool):
    expected = box.install_load().sh("load fill large 16 1; md5sum <large").split()[0]
    enough = threading.Event()

    def open_download():
        return box.api.http.stream("GET", f"{box.path}/files", params={"path": "large"})

    def download_again_and_again():
        while not enough.is_set():
            with open_download() as download:
                assert hashlib.md5(download.read()).hexdigest() == expected

    with open_download() as stalled:
        flowing = pool.submit(download_again_and_again)
        snapshots = [box.snapshot() for _ in range(3)]
        enough.set()
        flowing.result()
        assert hashlib.md5(stalled.read()).hexdigest() == expected
    assert_all_answer_at_once(box, snapshots)


def test_an_old_reply_never_answers_a_new_request(box, pool):
    """A child numbers its streams from the start, so the two commands have the same number."""
    wait = "mkfifo /run/go; echo $$ >/run/pid; read go </run/go"
    old = pool.submit(box.sh, f"{wait}; echo old; echo old >&2; exit 7")
    time.sleep(0.2)  # so that it is the first
    await_file(box, "/run/pid")
    snapshot = box.snapshot()
    child = box.fork()
    box.restore(snapshot)
    assert refusal(old.result).code == "invalid_state"

    let_it_end = "echo >/run/go; while [ -e /proc/$(cat /run/pid) ]; do sleep 0.05; done"
    for member in child, box:
        result = member.exec(argv=["sh", "-c", f"{let_it_end}; echo new"])
        assert (result["exit_code"], result["stdout"], result["stderr"]) == (0, "new\n", "")


def test_a_command_is_back_after_a_restore_and_its_output_goes_nowhere(box, pool):
    flood = "head -c 1M /dev/zero; head -c 1M /dev/zero >&2"
    script = f"echo $$ >/run/pid; {WAIT_FOR_GO}; {flood}; echo $$ >/run/done"
    command = pool.submit(box.sh, script)
    await_file(box, "/run/pid")
    snapshot = box.snapshot()
    pid = box.sh("cat /run/pid; touch /run/go")
    command.result()

    box.restore(snapshot)
    wait = "[ ! -e /run/done ]; touch /run/go; until [ -s /run/done ]; do sleep 0.05; done"
    result = box.exec(argv=["sh", "-ec", f"{wait}; cat /run/done"], timeout_ms=120_000)
    assert (result["stdout"], result["stderr"]) == (f"{pid}\n", "")


def test_a_snapshot_or_fork_during_a_command_loses_no_output(box, pool):
    script = "n=0; until [ -e /run/go ]; do echo $((n += 1)); echo $n >/run/last; done"
    command = pool.submit(box.sh, script)
    await_file(box, "/run/last")
    for _ in range(3):
        box.snapshot()
    box.fork().delete()
    box.sh("touch /run/go")
    printed = command.result().split()
    assert printed == [str(n) for n in range(1, int(box.sh("cat /run/last")) + 1)]


def test_a_restore_stop_or_delete_tells_the_caller_of_a_command(box, pool):
    snapshot = box.snapshot()

    def assert_interrupts(word, operation):
        command = pool.submit(box.sh, f"echo >/run/{word}; exec sleep infinity")
        await_file(box, f"/run/{word}")
        operation()
        error = refusal(command.result, timeout=60)
        assert error.code == "invalid_state"
        assert word in error.message

    assert_interrupts("restored", lambda: box.restore(snapshot))
    assert_interrupts("stopped", box.stop)
    box.start()
    assert_interrupts("deleted", box.delete)
