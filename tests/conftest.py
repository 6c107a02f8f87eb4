import contextlib
import os
import shutil
import subprocess

import pytest
from harness import Daemon


@pytest.fixture(scope="session")
def booted_state():
    """The state directory of a daemon that has booted the image for small sandboxes."""
    with Daemon() as daemon:
        daemon.api.create().delete()
        daemon.stop()
        yield daemon.state


def share_or_copy(source, copy):
    """Cairn never changes a pack that has a second name."""
    (os.link if "/packs/" in source else shutil.copy2)(source, copy)


@contextlib.contextmanager
def daemon_on_copy(state, **settings):
    daemon = Daemon(**settings)
    shutil.copytree(state, daemon.state, copy_function=share_or_copy)
    with daemon:
        yield daemon


@pytest.fixture
def start_daemon(booted_state):
    """Starts daemons of the test's own, with the given settings.

    Such tests count packs, bytes and fault points, so by default nothing is written ahead.
    """
    with contextlib.ExitStack() as stack:
        yield lambda **settings: stack.enter_context(
            daemon_on_copy(booted_state, **{"write_ahead_mb": 0, **settings})
        )


@pytest.fixture(scope="session")
def shared_daemon(booted_state):
    with daemon_on_copy(booted_state, spares=int(os.getenv("CAIRN_TEST_SPARES", 1))) as daemon:
        yield daemon


@pytest.fixture
def daemon(shared_daemon):
    """A daemon that tests share. It has no sandboxes when a test starts."""
    yield shared_daemon
    shared_daemon.api.delete_sandboxes()


@pytest.fixture
def api(daemon):
    return daemon.api


@pytest.fixture
def box(api):
    return api.create()


@pytest.fixture
def cramped(booted_state, tmp_path):
    """A daemon whose state is on a small filesystem, which `leave_free` fills."""
    if os.geteuid() != 0:
        pytest.skip("only root can mount a filesystem")
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=768M", "cairn-test", tmp_path], check=True)
    try:
        subprocess.run(["cp", "--archive", "--sparse=always", booted_state, tmp_path], check=True)
        with Daemon(tmp_path / booted_state.name, disk_reserve_mb=8) as daemon:
            yield daemon
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)
