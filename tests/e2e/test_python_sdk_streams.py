"""Files and streaming commands through the Python SDK."""

import asyncio
import hashlib
import io
import random
import signal
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

import cairn
import pytest
from harness import wait_for
from test_python_sdk_support import MIB, fails_with, sh

pytest_plugins = ["test_python_sdk_support"]

# Well beyond what the sockets, the daemon and the guest can hold between them.
FLOOD_MIB = 32


def output_of(process, stream="stdout"):
    return b"".join(output.data for output in process if output.stream == stream)


def read_until(process, wanted):
    seen = b""
    while wanted not in seen:
        seen += process.read().data


def settled(measure):
    readings = [0]

    def stands_still():
        readings.append(measure())
        return readings[-1] > 0 and readings[-3:] == [readings[-1]] * 3

    wait_for(stands_still, "the flow to stop")
    return readings[-1]


def test_files(sdk_box):
    files = sdk_box.files
    entry = files.write("deep/er/run", "é\n", mode=0o750)
    assert (entry.name, entry.type, entry.size, entry.mode) == ("run", "file", 3, 0o750)
    assert files.read_text(PurePosixPath("/workspace/deep/er/run")) == "é\n"
    assert files.make_dir("deep/empty").type == "directory"
    assert files.list("deep") == ["empty", "er"]
    assert files.entries("deep/er") == [entry]

    sh(sdk_box, "ln -s deep link")
    assert files.stat("link").target == "deep"
    assert files.stat("link", follow=True).type == "directory"
    files.remove("deep")
    files.remove("deep")
    assert not files.exists("deep") and not files.exists("link")
    for read in files.read, files.read_stream:
        with fails_with("not_found", 404):
            read("missing\nfile")
    sdk_box.stop()
    with fails_with("invalid_state", 409):
        files.exists("link")


def test_any_name_and_any_source(sdk_box):
    data = bytes(range(256))
    half_read = io.BytesIO(b"skip" + data)
    half_read.read(4)
    sources = {
        "a b+c&d=e#f?": data,
        "%2F%": bytearray(data),
        "line\nbreak": half_read,
        "not-utf8-\udcff": iter([data[:9], b"", data[9:]]),
    }
    for name, source in sources.items():
        sdk_box.files.write(name, source)
    sdk_box.files.write("copy", sdk_box.files.read_stream(b"not-utf8-\xff"))
    assert {name: sdk_box.files.read(name) for name in sdk_box.files.list()} == dict.fromkeys(
        [*sources, "copy"], data
    )
    sh(sdk_box, r"ln -s $(printf '\377') /tmp/link")
    assert sdk_box.files.stat("/tmp/link").target == "\udcff"

    def failing_source():
        yield b"half"
        raise OSError("the source broke")

    with pytest.raises(OSError, match="the source broke"):
        sdk_box.files.write("copy", failing_source())
    for mistake in None, io.StringIO("text"):
        with pytest.raises(TypeError):
            sdk_box.files.write("copy", mistake)
    assert sdk_box.files.read("copy") == data
    assert sdk_box.files.write("copy", b"").size == 0


def test_files_stream_in_constant_memory(sdk_box, tmp_path):
    source = tmp_path / "one-long-line"
    source.write_bytes(random.randbytes(16 * MIB).replace(b"\n", b" "))
    digest = hashlib.sha256()
    tracemalloc.start()
    try:
        with source.open("rb") as file:
            sdk_box.files.write("large", file)
        for chunk in sdk_box.files.read_stream("large"):
            digest.update(chunk)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert digest.digest() == hashlib.sha256(source.read_bytes()).digest()
    assert peak < 6 * MIB

    with sdk_box.files.read_stream("large") as left_early:
        assert left_early.read()
    with fails_with("invalid_state", match="closed before its end"):
        left_early.read()


def test_spawn_streams_both_ways(sdk_box):
    script = 'echo "$A $PWD $1" >&2; cat; exit 5'
    data = random.randbytes(3 * MIB)
    process = sdk_box.spawn(["sh", "-c", script, "sh", "a&b +%"], cwd="/tmp", env={"A": "é?>"})
    assert process.read() == cairn.Output("stderr", "é?> /tmp a&b +%\n".encode())
    with ThreadPoolExecutor() as pool, process:
        echoed = pool.submit(output_of, process)
        process.send_stdin(data)
        process.close_stdin()
        with fails_with("stdin_closed"):
            process.send_stdin("more")
        assert echoed.result() == data
    assert process.wait() == cairn.Exit(exit_code=5)


def test_spawn_with_a_terminal_and_signals(sdk_box):
    script = "stty size; read; stty size; exec sleep 600"
    process = sdk_box.spawn(script, tty=True, rows=30, cols=90)
    read_until(process, b"30 90")
    process.resize(40, 100)
    process.send_stdin("\n")
    read_until(process, b"40 100")
    process.kill(signal.SIGTERM)
    assert process.wait() == cairn.Exit(exit_code=-1, signal="TERM")
    process.kill()


def test_spawn_says_why_a_command_did_not_start_or_finish(sdk_box):
    with fails_with("invalid_request", match="empty"):
        sdk_box.spawn([])
    process = sdk_box.spawn(["sleep", "600"])
    sdk_box.stop()
    with fails_with("session_error"):
        process.wait()
    with fails_with("invalid_state", 409, "stopped"):
        sdk_box.spawn(["true"])


def test_unread_output_holds_the_command_back(sdk_box):
    script = f"echo $$ > pid; exec dd if=/dev/zero bs=64k count={FLOOD_MIB * 16} status=none"
    process = sdk_box.spawn(["sh", "-c", script])
    size = len(process.read().data)
    written = settled(lambda: int(sh(sdk_box, "grep wchar /proc/$(cat pid)/io").split()[1]))
    assert written < FLOOD_MIB * MIB
    assert size + len(output_of(process)) == FLOOD_MIB * MIB


def test_unread_input_holds_the_writer_back_and_closing_still_kills(sdk_box):
    process = sdk_box.spawn(["sh", "-c", "echo $$; exec sleep 600"])
    alive = ["test", "-d", f"/proc/{int(process.read().data)}"]
    sent = []

    def flood():
        for _ in range(FLOOD_MIB):
            sent.append(process.send_stdin(bytes(MIB)))

    def progress():
        sdk_box.exec(alive, check=True)
        return len(sent)

    with ThreadPoolExecutor() as pool, process:
        writer, reader = pool.submit(flood), pool.submit(process.wait)
        assert settled(progress) < FLOOD_MIB
    assert (writer.exception().code, reader.exception().code) == ("stdin_closed", "attach_closed")
    wait_for(lambda: sdk_box.exec(alive).exit_code, "the command to be killed")


def test_cancelled_reads_and_writes_leave_a_process_usable(daemon, box):
    async def scenario():
        async with cairn.AsyncCairn(api_key=daemon.api.key, base_url=daemon.api.url) as client:
            sandbox = await client.sandboxes.get(box.id)
            script = "until [ -e go ]; do sleep 0.1; done; tail -c 3"
            process = await sandbox.spawn(["sh", "-c", script])
            for stuck in process.read(), process.send_stdin(bytes(FLOOD_MIB * MIB)):
                with pytest.raises(TimeoutError):
                    await asyncio.wait_for(stuck, 0.3)
            await sandbox.files.write("go", "")
            await asyncio.gather(process.send_stdin("end"), process.resize(1, 1))
            await process.close_stdin()
            assert [output.data async for output in process] == [b"end"]

    asyncio.run(scenario())
