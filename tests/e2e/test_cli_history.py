"""The cairn command's snapshot diff, ls, cat, tree, bisect, and the restore of one path."""

import json
import signal

import pytest
from conftest import daemon_on_copy
from harness.faulty_proxy import FaultyProxy
from test_cli_support import TIMEOUT, Cairn, Terminal

HOSTILE = r"printf '\033[2J\rtext\r\n' >$(printf 'odd\033c\377')"


@pytest.fixture(scope="module")
def daemon(booted_state):
    with daemon_on_copy(booted_state, audit=False) as daemon:
        yield daemon


@pytest.fixture(scope="module")
def cairn(daemon):
    return Cairn.of(daemon)


@pytest.fixture(scope="module")
def box(daemon):
    """The snapshots s1 to s5 have their number in `step`; a restore left `side` behind."""
    box = daemon.api.create(name="web")
    for step in range(1, 6):
        box.sh(f"echo {step} >step")
        saved = box.snapshot(name=f"s{step}")
        if step == 2:
            box.sh(f"echo 9 >step; {HOSTILE}; (bash -c 'exec -a $(printf \"t\\033c\") sleep 999' &)"
                   " >/dev/null 2>&1; until grep -qs '^t.c' /proc/*/cmdline; do sleep 0.1; done")
            box.snapshot(name="side")
            box.restore(saved)
    return box


def test_the_tree_keeps_the_sandboxs_line_at_the_left(cairn, box):
    rows = [row.split("  ")[0] for row in cairn("snapshot", "tree", "web").splitlines()[1:]]
    assert rows == [
        "o (start)", "* s1", "* s2", "|-* side", "* s3", "* s4", "* s5", "@ (now, running)"
    ]


def test_what_a_guest_wrote_stays_text(cairn, box):
    diff = cairn("snapshot", "diff", "web", "s2", "side", "--patch", "--path=.")
    assert "added     /workspace/odd\\x1bc\\xff  (file, 11 bytes, mode 644)" in diff
    assert "+\\x1b[2J\\x0dtext\r\n" in diff and "-2\n+9\n" in diff
    assert "t\\x1bc 999" in diff and "\x1b" not in diff
    assert "odd\\x1bc\\xff" in cairn("snapshot", "ls", "web:side")

    cat = ["snapshot", "cat", "web:side", b"odd\x1bc\xff", "step"]
    assert cairn.run(*cat).stdout == b"\x1b[2J\rtext\r\n9\n"
    with Terminal() as terminal:
        terminal.start(cairn, *cat)
        terminal.expect(b"\\x1b[2J\\x0dtext")


def test_one_path_is_restored_and_the_rest_stays(cairn, box):
    box.sh("mkdir many; cd many; seq 1100 | xargs touch")
    assert len(cairn.json("snapshot", "diff", "web:s5", "--path=many")["files"]) == 1101
    assert "/workspace/step is back" in cairn("snapshot", "restore", "web", "s1", "--path=step")
    cairn.fails("snapshot", "restore", "web", "s1", "--path=")
    assert box.sh("cat step; ls").split() == ["1", "many", "step"]


def bisect(cairn, script, *options):
    return cairn.run("snapshot", "bisect", "web", *options, "--", "sh", "-c", script)


def test_bisect_follows_the_sandboxs_own_line_in_forks(daemon, cairn, box):
    before = box.record(), box.snapshots()
    found = json.loads(bisect(cairn, "touch mark; test $(cat step) -lt 4", "--json").stdout)
    assert (found["last_passing"]["name"], found["first_failing"]["name"]) == ("s3", "s4")
    assert len(found["tries"]) <= 4
    assert (*daemon.api.sandboxes(), box.snapshots()) == before


@pytest.mark.parametrize(
    "script, code, words",
    [
        ("true", 1, b"fails nowhere"),
        ("false", 1, b"fails everywhere"),
        ("exit $(tr 345 012 <step | sed s/1/125/)", 0, b"1 between them could not be tested"),
    ],
)
def test_bisect_says_when_it_has_no_exact_answer(cairn, box, script, code, words):
    result = bisect(cairn, script, "--good=s3")
    assert result.returncode == code and words in result.stderr, result


@pytest.mark.parametrize(
    "number, during",
    [(signal.SIGTERM, "/exec"), (signal.SIGINT, "/exec"), (signal.SIGHUP, "POST /v1/sandboxes ")],
)
def test_an_interrupted_bisect_leaves_no_fork(daemon, box, number, during):
    def obey_signal():
        signal.signal(number, signal.SIG_DFL)

    with FaultyProxy(daemon).spoil(during, answer=lambda _: process.send_signal(number)) as proxy:
        words = ["snapshot", "bisect", "web", "sleep", "999"]
        with Cairn.of(proxy).start(*words, preexec_fn=obey_signal) as process:
            assert process.wait(TIMEOUT) == -number
    assert [record["id"] for record in daemon.api.sandboxes()] == [box.id]
