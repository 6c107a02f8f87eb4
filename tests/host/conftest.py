import shutil
import tempfile
from pathlib import Path

import pytest
from harness import ROOT

from . import disk
from .machine import Machine

SYSTEMS = {
    "linux6.1-debian12": ("bookworm", "6.1"),
    "linux6.12-debian12": ("bookworm", "6.12"),
    "linux6.12-debian13": ("trixie", "6.12"),
}


def pytest_addoption(parser):
    group = parser.getgroup("nested hosts")
    group.addoption("--package", type=Path, help="the .deb to install")
    group.addoption("--work", type=Path, default=ROOT / "build-host", help="where to keep disks")
    group.addoption("--e2e", default="e2e", help="pytest's arguments on the nested host")
    group.addoption("--cuts", type=int, default=30, help="how often to cut each host's power")
    group.addoption("--seed", type=int, default=1, help="chooses the moments of those cuts")


@pytest.fixture(scope="session")
def work(pytestconfig):
    pytestconfig.option.work.mkdir(exist_ok=True)
    return pytestconfig.option.work.resolve()


@pytest.fixture(scope="session")
def guest_images(work):
    return disk.guest_images(work)


@pytest.fixture(scope="session", params=SYSTEMS)
def installed(request, work, guest_images):
    suite, linux = SYSTEMS[request.param]
    package = request.config.option.package
    root = disk.debian(work, suite, package)
    machine = Machine(Path(tempfile.mkdtemp(prefix=f"{request.param}-", dir=work)))
    try:
        disk.make(machine.directory, root, linux, guest_images, package)
        machine.boot()
        assert machine.sh("uname --kernel-release").startswith(f"{linux}.")
        machine.sh("dpkg --install /opt/cairn/cairn.deb")
        print("\n" + machine.sh("uname -r; dpkg-query --show libvirt0 nbdkit qemu-system-x86"))
        # A spare would only take the one core from the test. The host's own SSH server stands for
        # the Internet.
        machine.configure("spares = 0", "network-allow = 127.0.0.1:22")
        yield machine
    finally:
        machine.cut_power()
        shutil.rmtree(machine.directory)


@pytest.fixture
def host(installed):
    """A host whose service runs. AppArmor must deny nothing during the test."""
    installed.await_service()
    yield installed
    installed.assert_nothing_denied()
