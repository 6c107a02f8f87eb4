"""The calls that see inside snapshots, and a daemon for their tests."""

import pytest
from conftest import daemon_on_copy
from harness import ApiError

# Mounts a filesystem at /mnt/dead whose server never answers.
DEAD_MOUNT = """
    mkdir -p /mnt/dead; exec 3<>/dev/fuse
    mount -i -t fuse.dead -o fd=3,rootmode=40000,user_id=0,group_id=0 dead /mnt/dead
    sleep 1000 >/dev/null 2>&1 &
"""

# Shell functions for the extended attribute user.note, which the image has no commands for.
NOTES = r"""
    note() { perl -e '($f, $v) = @ARGV; syscall 188, $f, $n = "user.note", $v, length $v, 0' "$@"; }
    shown() { perl -le 'syscall 191, shift, $n = "user.note", $v = " " x 500, 500; print $v' $1; }
"""


@pytest.fixture(scope="module")
def forking_daemon(booted_state):
    """Each call here makes forks, so it does not audit their RAM."""
    with daemon_on_copy(booted_state, audit=False) as daemon:
        yield daemon


def route(snapshot, rest):
    return f"/v1/snapshots/{snapshot['id']}/{rest}"


def diff(api, snapshot, to=None, **query):
    other = {"to": to["id"]} if to else {}
    return api.call("GET", route(snapshot, "diff"), params={**query, **other})


def kinds(page):
    return {file["path"]: file["change"] for file in page["files"]}


def read(api, snapshot, path):
    response = api.send("GET", route(snapshot, "files"), params={"path": path})
    if response.is_error:
        raise ApiError(response)
    return response.content


def restore_path(api, snapshot, path):
    return api.call("POST", route(snapshot, "files/restore"), {"path": path})
