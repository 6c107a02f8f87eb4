import pytest

from harness import Daemon


@pytest.fixture(scope="session")
def shared_daemon():
    with Daemon(spares=1) as daemon:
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
