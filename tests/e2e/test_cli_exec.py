"""The cairn command's exec, shell and try."""

import os
import re
import select
import signal
import termios

import pytest
from harness.faulty_proxy import FaultyProxy, http_reply
from harness.waiting import wait_for
from test_cli_support import TIMEOUT, Cairn, Terminal


@pytest.fixture
def cairn(daemon):
    return Cairn.of(daemon)


def await_no_process(box, name):
    wait_for(lambda: box.exec(argv=["pgrep", "-x", name])["exit_code"] == 1, f"{name} to end")


def test_streams_and_exit_codes_are_passed_on(cairn, box):
    data = os.urandom(3 << 20)
    result = cairn.run("exec", box.id, "sh", "-c", "cat; echo oops >&2; exit 7", input=data)
    assert (result.returncode, result.stderr, result.stdout == data) == (7, b"oops\n", True)

    assert cairn.run("exec", box.id, "sh", "-c", "kill -KILL $$").returncode == 128 + 9
    assert cairn.run("exec", box.id, "no-such-program").returncode == 127
    assert "/nowhere" in cairn.fails("exec", box.id, "--cwd", "/nowhere", "true", code=125)
    assert cairn("exec", box.id, "cat", preexec_fn=lambda: os.close(0)) == ""
    assert cairn("shell", box.id, input=b"test -t 0 || echo piped") == "piped"


def test_arguments_and_environment_arrive_unchanged(cairn, box):
    words = [b"--json", b"--", b"", b"a b+c&d=%20", b"$HOME", b"\xff\n"]
    output = cairn.run("exec", box.id, "printf", "%s|", *words).stdout
    assert output == b"|".join(words) + b"|"

    options = ["--cwd", "/etc", "--env", "A=???>>>é"]
    assert cairn("exec", *options, box.id, "--", "sh", "-c", 'echo "$PWD $A"') == "/etc ???>>>é"
    assert "too long" in cairn.fails("exec", box.id, "true", *["x" * 100_000] * 4, code=125)


def test_signals_reach_the_command(cairn, box):
    script = "trap 'echo usr1' USR1; trap 'exit 9' TERM; echo up; while :; do sleep 0.1; done"
    with cairn.start("exec", box.id, "sh", "-c", script) as process:
        assert process.stdout.readline() == b"up\n"
        process.send_signal(signal.SIGUSR1)
        assert process.stdout.readline() == b"usr1\n"
        process.terminate()
        assert process.wait(TIMEOUT) == 9


def test_a_signal_behind_unread_input_still_ends_the_command(cairn, box):
    with cairn.start("exec", box.id, "sh", "-c", "echo up; exec sleep 999", bufsize=0) as process:
        assert process.stdout.readline() == b"up\n"
        sent = 0
        while select.select([], [process.stdin], [], 1)[1]:
            sent += process.stdin.write(bytes(4096))
            assert sent < 64 << 20, "nothing holds the input back"
        process.terminate()
        assert process.wait(TIMEOUT) == 128 + signal.SIGTERM
    await_no_process(box, "sleep")


def test_a_reader_that_leaves_ends_the_command(cairn, box):
    with cairn.start("exec", box.id, "yes") as process:
        assert process.stdout.readline() == b"y\n"
        process.stdout.close()
        assert process.wait(TIMEOUT) == 128 + signal.SIGPIPE
        assert process.stderr.read() == b""
    await_no_process(box, "yes")


def test_a_restore_under_a_command_is_an_error(cairn, box):
    saved = box.snapshot()
    with cairn.start("exec", box.id, "sh", "-c", "echo up; sleep 999") as process:
        assert process.stdout.readline() == b"up\n"
        box.restore(saved)
        assert process.wait(TIMEOUT) == 125
        assert b"restored" in process.stderr.read()


@pytest.fixture
def terminal():
    with Terminal() as terminal:
        yield terminal


def test_a_shell_has_the_terminals_size_type_and_keys(daemon, box, terminal):
    process = terminal.start(Cairn(**daemon.environment, TERM="vt100"), "shell", box.id)
    terminal.expect(b"# ")
    terminal.type(b"echo $TERM $(stty size)\r")
    terminal.expect(b"vt100 30 100")

    termios.tcsetwinsize(terminal.master, (41, 133))
    terminal.type(b"sh -c 'stty size; exec sleep 999'\r")
    terminal.expect(b"41 133")
    terminal.type(b"\x03")
    terminal.expect(b"# ")
    terminal.type(b"exit 5\r")
    assert process.wait(TIMEOUT) == 5
    assert terminal.is_restored


@pytest.mark.parametrize("ending, code", [("signal", 128 + signal.SIGTERM), ("drop", 125)])
def test_the_terminal_is_restored_however_a_shell_ends(daemon, box, terminal, ending, code):
    with FaultyProxy(daemon) as proxy:
        process = terminal.start(Cairn.of(proxy), "shell", box.id, "sh", "-c", "echo up; exec cat")
        terminal.expect(b"up")
        assert not terminal.is_restored
        process.terminate() if ending == "signal" else proxy.hang_up()
        assert process.wait(TIMEOUT) == code
    assert terminal.is_restored
    await_no_process(box, "cat")


def test_a_terminal_shows_progress_and_then_erases_it(daemon, box, terminal):
    def answer_once_progress_shows(head):
        terminal.expect(b"s] Stopping")

    with FaultyProxy(daemon).spoil(answer=answer_once_progress_shows) as proxy:
        assert terminal.start(Cairn.of(proxy), "stop", box.id).wait(TIMEOUT) == 0
    terminal.expect(b"\r\x1b[K" + box.record()["name"].encode())


def test_try_keeps_success_and_undoes_failure(cairn, box):
    assert cairn("try", box.id, "--", "sh", "-c", "echo kept | tee file") == "kept"
    assert "rolled back" in cairn.fails("try", box.id, "sh", "-c", "rm file; exit 3", code=3)
    assert box.sh("cat file") == "kept"

    with cairn.start("try", box.id, "sh", "-c", "rm file; echo up; sleep 999") as process:
        assert process.stdout.readline() == b"up\n"
        process.terminate()
        assert process.wait(TIMEOUT) == 128 + signal.SIGTERM
    assert box.sh("cat file") == "kept"
    assert box.snapshots() == []


def test_try_names_the_snapshot_if_the_rollback_fails(daemon, cairn, box):
    refusal = http_reply(502, {"error": {"code": "node_error", "message": "QEMU is gone"}})
    with FaultyProxy(daemon).spoil("/restore", answer=refusal) as proxy:
        line = Cairn.of(proxy).fails("try", box.id, "sh", "-c", "touch file; exit 3", code=125)
    assert "exited with 3" in line and "QEMU is gone" in line

    cairn(*re.search("kept: cairn (.*)", line)[1].split())
    assert box.sh("ls") == ""
