"""What a guest would hold if it took over its QEMU or its nbdkit."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from e2e.machines import fill
from harness import Daemon
from test_network import networked_daemon  # noqa: F401

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="sandboxes then share one user id")

# Prints those of its arguments that it can open, connect to, or for a process id signal.
PROBE = """
import contextlib, json, os, socket, sys
def reaches(target):
    tries = [lambda: os.kill(int(target), 0)] if target.isdigit() else [
        lambda: os.open(target, os.O_RDONLY | os.O_NONBLOCK),
        lambda: os.open(target, os.O_WRONLY | os.O_NONBLOCK),
        lambda: socket.socket(socket.AF_UNIX).connect(target),
        lambda: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).connect(target),
    ]
    for attempt in tries:
        with contextlib.suppress(OSError):
            attempt()
            return True
print(json.dumps(list(filter(reaches, sys.argv[1:]))))
"""


def status(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, value in (line.split(":", 1) for line in lines)}


def reachable(pid, targets, qemus=()):
    """Tries each with the process's user and groups, and those of the QEMUs, as KVM's is shared."""
    ids = status(pid)
    groups = ids["Groups"] + [status(qemu)["Gid"][0] for qemu in qemus]
    return json.loads(subprocess.check_output(
        ["/usr/bin/python3", "-ISc", PROBE, *map(str, targets)], cwd="/", user=int(ids["Uid"][0]),
        group=int(ids["Gid"][0]), extra_groups=map(int, groups),
    ))


def files_under(*directories):
    return [path for top in directories for path in top.rglob("*") if not path.is_dir()]


class Vm:
    def __init__(self, daemon, directory):
        def own(program):
            processes = daemon.vm_processes(program).items()
            [found] = [item for item in processes if f"{directory}/" in " ".join(item[1])]
            return found

        self.directory = directory
        self.qemu, arguments = own("qemu-system")
        self.pids = [self.qemu, own("nbdkit")[0]]
        self.libvirt_directory = Path(re.search(r'"(/[^"]*)/master-key', " ".join(arguments))[1])


@pytest.fixture(scope="module")
def shared_daemon(request):
    return request.getfixturevalue("networked_daemon")


@pytest.fixture(scope="module")
def vms(shared_daemon):
    """A sandbox and its fork, which have the most in common."""
    box = shared_daemon.api.create()
    fill(box)
    box.snapshot()
    fill(box.fork())
    first, second = (Vm(shared_daemon, path) for path in shared_daemon.runtime.glob("*/vm/*"))
    return first, second


@pytest.fixture
def neighbours(vms):
    """Each process, with the other VM."""
    return [(pid, other) for vm, other in (vms, vms[::-1]) for pid in vm.pids]


def test_the_probe_reaches_what_belongs_to_the_process(vms):
    vm = vms[0]
    own = [str(vm.directory / "saved"), str(vm.directory / "ram"), str(vm.qemu)]
    assert reachable(vm.qemu, own) == own


def test_no_process_has_a_privilege_or_can_gain_one(neighbours):
    for pid, other in neighbours:
        held = status(pid)
        assert not set(held["Uid"]) & {"0", *status(other.qemu)["Uid"]}
        assert "0" not in held["Gid"] + held["Groups"]
        assert [int(held[name][0], 16) for name in ("CapPrm", "CapEff", "CapAmb")] == [0, 0, 0]
        assert held["NoNewPrivs"] == ["1"]


def test_the_files_and_sockets_of_another_sandbox_are_out_of_reach(neighbours):
    for pid, other in neighbours:
        targets = files_under(other.directory, other.libvirt_directory)
        names = {path.name for path in targets}
        assert {"agent", "disk", "nbd", "nic", "ram", "wire", "monitor.sock"} <= names
        assert reachable(pid, targets, [other.qemu]) == []


def test_the_processes_of_another_sandbox_are_out_of_reach(neighbours):
    for pid, other in neighbours:
        targets = list(other.pids)
        for process in (Path(f"/proc/{victim}") for victim in other.pids):
            targets += [process / "mem", process / "environ", process / "pagemap"]
            targets += [*process.glob("fd/*"), *process.glob("map_files/*")][:200]
        assert reachable(pid, targets) == []


def test_the_database_the_store_the_key_and_the_gateway_are_out_of_reach(shared_daemon, neighbours):
    """Even where the state directory itself is open to all."""
    for directory in (shared_daemon.scratch, shared_daemon.state):
        directory.chmod(0o755)
    targets = files_under(shared_daemon.state) + list(shared_daemon.runtime.glob("*/gateway"))
    assert {"cairn.sqlite", "client.env", "gateway"} <= {path.name for path in targets}
    for pid, _ in neighbours:
        assert reachable(pid, targets) == []


def test_descriptors_lead_only_to_packs_and_to_its_own_layers(shared_daemon, vms):
    for vm in vms:
        opened = [path.resolve() for pid in vm.pids for path in Path(f"/proc/{pid}/fd").iterdir()]
        stored = [str(path.relative_to(shared_daemon.state)) for path in opened
                  if path.is_relative_to(shared_daemon.state)]
        own = ("store/packs/", f"layers/{vm.directory.name}.")
        assert stored and [name for name in stored if not name.startswith(own)] == []


@pytest.mark.parametrize("capabilities, uri, complaint", [
    ("+dac_override", "qemu:///system?socket=/nonexistent", "libvirt-uri needs root"),
    ("+dac_override,+chown,+kill,+setgid,+setuid", None, "set libvirt-uri"),
])
def test_a_service_user_that_could_not_isolate_sandboxes_is_refused(capabilities, uri, complaint):
    assert complaint in refusal_as_service(Daemon(libvirt_uri=uri, user="nobody"), capabilities)


def test_a_service_user_is_refused_a_state_that_only_a_capability_opens():
    """It would take every file there for missing."""
    assert "closed to the daemon's user" in refusal_as_service(Daemon(), "+dac_override")


def refusal_as_service(daemon, capabilities):
    user = ["--reuid=nobody", f"--inh-caps={capabilities}", f"--ambient-caps={capabilities}"]
    ended = subprocess.run(["setpriv", *user, *daemon.command()], capture_output=True, timeout=120)
    daemon.close()
    assert ended.returncode != 0
    return ended.stderr.decode()
