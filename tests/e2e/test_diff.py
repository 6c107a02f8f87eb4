import base64
import subprocess
import types

import pytest
from harness import Api, refused, wait_for
from inside import forking_daemon  # noqa: F401
from inside import DEAD_MOUNT, NOTES, diff, kinds, read, restore_path, route

# Maps a file and dirties it. At a signal it writes there again, which moves no time stamp.
MAPPER = r"""perl -e '
    open F, "+<mapped"; open Z, "</dev/urandom"; $at = syscall 9, 0, 4096, 3, 1, fileno F, 0;
    sub scribble { syscall 0, fileno Z, $at, 16; open D, ">/run/$_[0]" }
    $SIG{USR1} = sub { scribble "second" }; scribble "first"; sleep while 1' >/dev/null 2>&1 &
    echo $! >/run/mapper; until [ -e /run/first ]; do sleep 0.1; done
"""

BEFORE = r"""
    mkdir -p gone/deep moved/deep becomes-file mode-dir text many
    for name in gone/deep/f moved/deep/f becomes-file/f becomes-dir sly touched rewritten \
        mode owner noted twin-a unmapped; do echo contents >$name; done
    ln twin-a twin-b; ln -s one link; ln -s same relinked; mknod device c 1 3; chattr -e unmapped
    (cd many; seq 1500 | xargs touch); seq 20 >text/numbers; echo old >'text/a "b"'
    echo x >text/gone
    head -c 4096 /dev/zero >mapped; head -c 2000000 /dev/zero | tr '\0' x >large
    cp large large-same; printf 'a\0b' >binary; truncate -s 1T holes; truncate -s 8192 zeros
    perl -e 'open F, ">scattered"; for (1..9) { seek F, 1e5 * $_, 0; print F 1 }'; sync
    sleep 1001 >/dev/null 2>&1 & echo $! >/run/ending
    sleep 1002 >/dev/null 2>&1 &
"""

# Nothing here is synced, so the changes are in the page cache alone.
AFTER = NOTES + r"""
    poke() { printf X | dd of=$1 bs=1 seek=$2 conv=notrunc status=none; }
    rm -r gone becomes-file becomes-dir text/gone device; mv moved renamed; mknod device c 1 5
    echo file >becomes-file; mkdir becomes-dir; echo new >becomes-dir/f; mkfifo pipe
    touch -r sly /run/time; date -s "$(stat -c %z sly)" >/dev/null; poke sly 0
    touch -r /run/time sly; touch touched large-same
    cp rewritten copy; mv copy rewritten; head -c 8192 /dev/zero >zeros
    chmod 600 mode; chmod 700 mode-dir; chown 12:34 owner; ln -sf two link; ln -sf same relinked
    poke twin-a 0; poke unmapped 0; poke large 1500000; poke binary 0; poke holes 5000000000
    poke scattered 900000; note noted x; echo x >many/700
    echo odd >"$(printf 'odd\377')"; echo memory >/dev/shm/file
    sed -i s/^10$/ten/ text/numbers; printf new >'text/a "b"'; echo 語 >text/added
    kill -USR1 $(cat /run/mapper); until [ -e /run/second ]; do sleep 0.1; done
    kill $(cat /run/ending); sleep 1003 >/dev/null 2>&1 &
"""

EXPECTED = {
    "added": "becomes-dir/f odd\ufffd pipe renamed renamed/deep renamed/deep/f text/added".split(),
    "deleted": (
        "becomes-file/f gone gone/deep gone/deep/f moved moved/deep moved/deep/f text/gone"
    ).split(),
    "modified": (
        "becomes-dir becomes-file binary device holes large link many/700 mapped mode mode-dir "
        "noted owner scattered sly text/numbers twin-a twin-b unmapped"
    ).split() + ['text/a "b"'],
}


@pytest.fixture(scope="module")
def step(forking_daemon):  # noqa: F811
    """A sandbox, its snapshots before and after one step, and the diff between them."""
    api = forking_daemon.api
    box = api.create()
    box.sh(BEFORE + MAPPER + DEAD_MOUNT)
    before, stamps = box.snapshot(), box.sh("stat -c '%y %z' mapped")
    box.sh(AFTER)
    assert box.sh("stat -c '%y %z' mapped") == stamps
    after = box.snapshot()
    page = diff(api, before, after, patch="true")
    files = {file["path"].removeprefix("/workspace/"): file for file in page["files"]}
    return types.SimpleNamespace(
        api=api, box=box, before=before, after=after, page=page, files=files
    )


def test_exactly_what_changed_is_listed_in_order(step):
    expected = {name: kind for kind, names in EXPECTED.items() for name in names}
    assert {name: file["change"] for name, file in step.files.items()} == expected
    assert list(step.files) == sorted(expected) and step.page["next_cursor"] is None


def test_both_sides_are_described(step):
    def sides(name, field):
        return [side and side[field] for side in map(step.files[name].get, ["before", "after"])]

    assert sides("mode", "mode") == ["644", "600"]
    assert sides("owner", "uid") + sides("owner", "gid") == [0, 12, 0, 34]
    assert sides("link", "target") == ["one", "two"]
    assert sides("becomes-dir", "type") == ["file", "directory"]
    assert sides("text/gone", "size") == [2, None]
    assert base64.b64decode(step.files["odd\ufffd"]["path_base64"]) == b"/workspace/odd\xff"


def test_processes_that_started_or_ended_are_listed(step):
    commands = {
        kind: [process["command"] for process in processes]
        for kind, processes in step.page["processes"].items()
    }
    assert commands == {"started": ["sleep 1003"], "ended": ["sleep 1001"]}


def test_patches_apply(step, tmp_path):
    text = tmp_path / "workspace/text"
    text.mkdir(parents=True)
    for name in ["numbers", 'a "b"', "gone"]:
        (text / name).write_bytes(read(step.api, step.before, f"text/{name}"))

    patch = "".join(file["patch"] for name, file in step.files.items() if name.startswith("text/"))
    subprocess.run(["git", "apply"], input=patch.encode(), cwd=tmp_path, check=True)
    assert {file.name: file.read_bytes() for file in text.iterdir()} == {
        name: read(step.api, step.after, f"text/{name}") for name in ["numbers", 'a "b"', "added"]
    }


def test_a_file_without_a_patch_says_why(step):
    omitted = {name: file.get("patch_omitted") for name, file in step.files.items()}
    assert [omitted[name] for name in ["binary", "large", "holes", "mode"]] == [
        "binary", "too_large", "too_large", None,
    ]
    assert "patch" not in step.files["mode"]


def test_pages_of_a_live_diff_show_one_instant(step):
    query = {"path": "text", "limit": 3}
    first = diff(step.api, step.before, **query)
    step.box.sh("echo later >text/numbers; touch text/z")
    query["cursor"] = first["next_cursor"]
    last = diff(step.api, step.before, patch="true", **query)

    assert len(first["files"]) == 3 and first["processes"] == last["processes"]
    assert (last["files"], last["next_cursor"]) == ([step.files["text/numbers"]], None)
    with refused("invalid_request", "cursor"):
        diff(step.api, step.after, **query)


def test_a_newer_snapshot_is_compared_with_an_older_one_of_another_sandbox(step):
    other = step.api.create()
    older = other.snapshot()
    page = diff(step.api, step.after, older, limit=1)
    assert kinds(page) == {"/mnt/dead": "deleted"}

    def is_forgotten():
        query = {"cursor": page["next_cursor"]}
        return "expired" in step.api.send("GET", route(step.after, "diff"), params=query).text

    assert not is_forgotten()
    other.delete()
    wait_for(is_forgotten, "the diff of a deleted snapshot to be dropped")


def test_a_frozen_filesystem_is_compared_but_not_restored_into(step):
    box = step.api.create()
    snapshot = box.snapshot()
    box.sh("cp /bin/true /bin/new; fsfreeze --freeze /")
    assert kinds(diff(step.api, snapshot, path="/bin/new")) == {"/usr/bin/new": "added"}
    with refused("invalid_state", "frozen"):
        restore_path(step.api, snapshot, "/usr")
    box.delete()


@pytest.mark.parametrize(
    "key, code",
    [
        ({"scope": "read_only"}, "token_scope"),
        ({"scope": "sandboxes"}, "token_scope"),
        ({"workspace": "others", "email": "a@example.com"}, "not_found"),
    ],
)
def test_other_keys_see_nothing_even_of_a_kept_fork(step, key, code):
    other = Api(step.api.url, step.api.call("POST", "/v1/keys", key)["key"])
    assert read(step.api, step.before, "mode") == b"contents\n"
    for rest in ["diff", "files", "files/stat", "files/list"]:
        with refused(code):
            other.call("GET", route(step.before, rest), params={"path": "mode"})
    with refused(code):
        restore_path(other, step.before, "mode")


@pytest.mark.parametrize(
    "query, code, naming",
    [
        ({"path": "nowhere"}, "not_found", "/workspace/nowhere"),
        ({"path": "/dev/shm/file"}, "invalid_request", "not on the sandbox's disk"),
        ({"path": ""}, "invalid_request", "path"),
        ({"to": "live"}, "invalid_request", "to"),
        ({"to": "snp_" + "a" * 16}, "not_found", "snapshot"),
        ({"limit": 1001}, "invalid_request", "limit"),
        ({"cursor": "1"}, "invalid_request", "cursor"),
    ],
)
def test_a_bad_question_is_refused(step, query, code, naming):
    with refused(code, naming):
        step.api.call("GET", route(step.before, "diff"), params=query)
