from concurrent.futures import ThreadPoolExecutor

from harness import refused, wait_for

MIB = 1024 * 1024


def test_a_command_runs_as_root_in_a_login_shell(box):
    result = box.exec(command="id -u; pwd; shopt -q login_shell; echo $? >&2; exit 7")
    assert (result["stdout"], result["stderr"]) == ("0\n/workspace\n", "0\n")
    assert result["exit_code"] == 7


def test_an_image_without_bash_gets_sh(box):
    box.sh("rm /bin/bash")
    assert box.exec(command="echo $0")["stdout"] == "/bin/sh\n"


def test_arguments_are_not_interpreted(box):
    arguments = ["$HOME", "a b", "", "'\"", "ü\n"]
    output = box.exec(argv=["printf", "%s|", *arguments])["stdout"]
    assert output == "".join(f"{argument}|" for argument in arguments)


def test_a_missing_program_exits_as_in_a_shell(box):
    result = box.exec(argv=["no-such-program"])
    assert result["exit_code"] == 127 and "no-such-program" in result["stderr"]


def test_stdin_is_whole_and_may_go_unread(box):
    assert box.exec(argv=["wc", "-c"], stdin="\0" * MIB)["stdout"] == f"{MIB}\n"
    assert box.exec(argv=["true"], stdin="x" * MIB)["exit_code"] == 0


def test_output_is_cut_at_one_mib_and_is_always_text(box):
    result = box.exec(argv=["sh", "-c", r"yes | head -c 3000000; printf 'a\0\377\303' >&2"])
    assert len(result["stdout"]) == MIB and result["stdout_truncated"]
    assert result["stderr"] == "a\0\ufffd\ufffd" and "stderr_truncated" not in result


def test_a_signal_is_named(box):
    result = box.exec(argv=["sh", "-c", "kill -SEGV $$"])
    assert (result["exit_code"], result["signal"]) == (-1, "SEGV")


def test_a_time_out_kills_the_whole_group(box):
    result = box.exec(argv=["sh", "-c", "sleep 1000 & sleep 1000"], timeout_ms=1000)
    assert result["exit_code"] == -1 and result["timed_out"]
    wait_for(lambda: not box.sh("pgrep sleep || true"), "the processes to die")


def test_a_background_process_outlives_the_call(box):
    pid = box.sh("sleep 1000 & echo $!")
    assert box.sh("pgrep sleep") == pid


def test_running_out_of_memory_is_reported(box):
    result = box.exec(argv=["tail", "/dev/zero"], timeout_ms=300_000)
    assert result["oom_killed"] and result["signal"] == "KILL"
    assert box.sh("echo alive") == "alive"


def test_commands_at_once_keep_their_own_output(box):
    with ThreadPoolExecutor(16) as pool:
        outputs = list(pool.map(lambda n: box.sh(f"seq {n} 9000"), range(16)))
    assert outputs == ["\n".join(map(str, range(n, 9001))) for n in range(16)]


def test_the_session_is_used_saved_restored_and_forked(api):
    box = api.create(cwd="/etc", env=["A=1", "B=2"])
    show = 'echo $PWD $A $B'
    assert box.sh(show) == "/etc 1 2"
    assert box.sh(show, cwd="apt", env=["B=3"]) == "/etc/apt 1 3"
    snapshot = box.snapshot()

    record = api.call("PATCH", box.path, {"env": ["B=4"]})
    assert (record["cwd"], record["env"]) == ("/etc", ["B=4"])
    api.call("PATCH", box.path, {"cwd": "/tmp"})
    assert box.fork().sh(show) == "/tmp 4"
    assert api.create(snapshot_id=snapshot["id"], env=["B=5"]).sh(show) == "/etc 1 5"

    box.restore(snapshot)
    assert box.sh(show) == "/etc 1 2"


def test_a_missing_directory_is_named(box):
    with refused("invalid_request", "/nowhere"):
        box.exec(argv=["true"], cwd="/nowhere")
