"""Guests with a network. All that they send stays in the namespaces of networks.py."""

import ipaddress
import json
import os
import re
import shutil
import signal
import socket
import tarfile
from io import BytesIO
from pathlib import Path

import pytest
from conftest import share_or_copy
from harness import refused, wait_for
from networks import (
    ECHO_PORT, GATEWAY, HOST, OTHER_PORT, PRIVATE, PRIVATE_DNS, PUBLIC,
    NetworkedDaemon, ip, nft, own_networks,
)
from test_cli_support import Cairn

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")

PROBE = r"""
for target; do
    { exec 3<>/dev/tcp/$target && echo open >&3 && read -r word <&3 && echo $word; } 2>&1 |
        { read -r outcome; echo "${outcome##*: }"; }
done
"""
OPEN, REFUSED, UNREACHABLE = "open", "Connection refused", "Network is unreachable"
CUE_PORT = 7002

# Waits on a connection, and then says how that ended.
LISTENER = f"""
exec 3<>/dev/tcp/{PUBLIC}/{ECHO_PORT}
rm -f /run/ended
{{ while read -r word <&3; do echo $word >/run/heard; done 2>/run/why; mv /run/why /run/ended; }} &
mkfifo /run/say.$$; ln -sf /run/say.$$ /run/say; cat <>/run/say >&3 &
"""


def bash(box, script, *arguments):
    result = box.exec(argv=["bash", "-c", script, "bash", *arguments], timeout_ms=30_000)
    return result["stdout"].strip()


def probe(box, *targets):
    """What comes of a connection to each: an address, or an address and a port."""
    targets = [target if "/" in target else f"{target}/{ECHO_PORT}" for target in targets]
    return bash(box, PROBE, *targets).splitlines()


def await_file(box, path):
    script = f"until [ -s {path} ]; do sleep .1; done; cat {path}; rm {path}"
    return box.sh(script, timeout_ms=60_000)


def gateway_pid(daemon):
    (pid,) = daemon.vm_processes("cairn-net")
    return pid


def stack_pids(daemon):
    tasks = Path(f"/proc/{gateway_pid(daemon)}/task")
    return {int(pid) for path in tasks.glob("*/children") for pid in path.read_text().split()}


def has_ended(pid):
    return not Path(f"/proc/{pid}/fd/0").is_symlink()


@pytest.fixture(scope="module")
def networked_daemon(booted_state):
    with own_networks():
        daemon = NetworkedDaemon()
        shutil.copytree(booted_state, daemon.state, copy_function=share_or_copy)
        with daemon:
            yield daemon


@pytest.fixture(scope="module")
def box(networked_daemon):
    return networked_daemon.api.create()


@pytest.fixture
def daemon(networked_daemon, box):
    """Afterwards it has its first settings again, and `box` alone."""
    daemon = networked_daemon
    settings, resolv_conf = dict(daemon.settings), daemon.resolv_conf.read_text()
    yield daemon
    if daemon.process.poll() is not None:
        daemon.start()
    for record in daemon.api.sandboxes():
        if record["id"] != box.id:
            daemon.api.call("DELETE", f"/v1/sandboxes/{record['id']}")
    if daemon.resolv_conf.read_text() != resolv_conf:
        daemon.resolv_conf.write_text(resolv_conf)
        wait_for(lambda: GATEWAY in box.sh("cat /etc/resolv.conf"), "the first resolver")
    if daemon.settings != settings or daemon.wrapper:
        daemon.settings, daemon.wrapper = settings, []
        daemon.restart()


def test_a_guest_reaches_a_public_server_by_name(daemon, box):
    assert box.record()["network"] == daemon.api.call("GET", "/v1/status")["network"] == "outbound"
    assert probe(box, "www.cairn.test", PUBLIC) == [OPEN, OPEN]


def test_the_host_its_api_and_private_servers_are_closed(daemon, box):
    api = f"{GATEWAY}/{daemon.api.url.rsplit(':', 1)[1]}"
    assert probe(box, HOST, GATEWAY, api, PRIVATE, PRIVATE_DNS) == [REFUSED] * 5


def test_an_address_that_the_host_takes_later_is_closed(daemon, box):
    ip(f"address add {PUBLIC} dev cairn-uplink")
    try:
        assert probe(box, PUBLIC) == [REFUSED]
    finally:
        ip(f"address delete {PUBLIC}/32 dev cairn-uplink")
    assert probe(box, PUBLIC) == [OPEN]


def test_datagrams_leave_from_the_hosts_choice_of_port_and_for_public_servers_alone(box):
    script = f"""
        use Socket;
        socket my $socket, AF_INET, SOCK_DGRAM, 0;
        bind $socket, pack_sockaddr_in(5353, INADDR_ANY);
        send $socket, '?', 0, pack_sockaddr_in({ECHO_PORT}, inet_aton($_)) for @ARGV;
        my $sender = recv $socket, my $port, 16, 0;
        print inet_ntoa((unpack_sockaddr_in $sender)[1]), " $port";
    """
    sender, port = box.sh(f"perl - {PRIVATE} {PUBLIC}", stdin=script, timeout_ms=30_000).split()
    assert sender == PUBLIC and port != "5353"


def test_the_rules_close_every_other_special_address(daemon, box):
    assert probe(box, PUBLIC) == [OPEN]
    table = nft("list", "tables").split()[-1]
    rules = nft("list", "chain", "inet", table, "guests")
    closed = re.search(r"ip daddr {(.*?)} goto refuse", rules, re.S)[1].replace(",", " ").split()
    for special in (
        "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 168.63.129.16 169.254.0.0/16 172.16.0.0/12 "
        "192.0.0.0/24 192.168.0.0/16 198.18.0.0/15 224.0.0.0/4 240.0.0.0/4"
    ).split():
        assert any(ipaddress.ip_network(special).subnet_of(ipaddress.ip_network(c)) for c in closed)

    first_rule = rules.splitlines()[2].strip()
    assert first_rule == "meta nfproto != ipv4 goto refuse"
    assert re.findall(r"ip daddr (\S+) .*dport (\d+) accept", rules) == [("127.0.0.1", "53")]
    assert rules.count("accept") == 1 and "fib daddr type != unicast goto refuse" in rules


def test_every_process_of_a_sandbox_has_its_user_and_a_filter(daemon, box):
    assert probe(box, PUBLIC) == [OPEN]

    def status(pid):
        return dict(re.findall(r"(\w+):\s+(\S+)", Path(f"/proc/{pid}/status").read_text()))

    # QEMU adds one of their own.
    inherited = int(status(os.getpid())["Seccomp_filters"])
    (qemu,), (nbdkit,) = daemon.vm_processes("qemu-system"), daemon.vm_processes("nbdkit")
    (stack,) = stack_pids(daemon)
    found = [status(pid) for pid in (qemu, nbdkit, stack)]
    assert [int(each["Seccomp_filters"]) - inherited for each in found] == [2, 1, 1]
    assert {each["Uid"] for each in found} == {found[0]["Uid"]} != {"0"}
    assert f"elements = {{ {found[0]['Uid']} }}" in nft("list", "ruleset")


def test_names_are_found_over_tcp_too(box):
    assert box.sh("RES_OPTIONS=use-vc getent hosts www").split()[0] == PUBLIC


def test_a_running_guest_follows_the_host_to_a_private_resolver(daemon, box):
    daemon.resolv_conf.write_text(f"nameserver {PRIVATE_DNS}\n")
    wait_for(lambda: PRIVATE_DNS in box.sh("cat /etc/resolv.conf"), "the new resolver")
    assert probe(box, "www.cairn.test", PRIVATE_DNS, f"{GATEWAY}/53") == [OPEN, REFUSED, REFUSED]


def test_resolv_conf_neither_shows_in_an_export_nor_hinders_an_import(daemon, box):
    exported = daemon.api.send("GET", f"{box.path}/archive").content
    assert not any("etc" in name for name in tarfile.open(fileobj=BytesIO(exported)).getnames())

    archive = BytesIO()
    with tarfile.open(fileobj=archive, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("etc/resolv.conf"))
    daemon.api.call("PUT", f"{box.path}/archive", content=archive.getvalue())
    assert probe(box, "www") == [OPEN]


def test_rules_and_connections_outlast_the_daemon_and_a_flush(daemon, box):
    bash(box, LISTENER)
    cue = f"until exec 4<>/dev/tcp/{HOST}/{CUE_PORT}; do sleep .2; done"
    script = f"{{ {cue}; {{ {PROBE} }} >&4; }} &"
    daemon.restart(network_allow=f"{HOST}:{CUE_PORT}")
    bash(box, script, *(f"{address}/{ECHO_PORT}" for address in (PUBLIC, HOST, PRIVATE)))
    daemon.kill()
    nft("flush", "ruleset")
    with socket.create_server((HOST, CUE_PORT)) as server:
        server.settimeout(60)
        with server.accept()[0] as guest, guest.makefile() as report:
            outcomes = report.read().splitlines()
    daemon.start()

    assert outcomes == [OPEN, REFUSED, REFUSED]
    box.sh("echo alive >/run/say")
    assert await_file(box, "/run/heard") == "alive"


def test_a_restore_ends_old_connections_and_new_ones_work_at_once(daemon, box):
    bash(box, LISTENER)
    box.sh("perl -MIO::Socket::INET -e '$s = IO::Socket::INET->new(Listen => 1, LocalPort => 81);"
           "$c = IO::Socket::INET->new(\"192.0.0.2:81\"); fork or sleep 600' >/dev/null")
    snapshot = box.snapshot()
    box.sh("echo before >/run/say")
    assert await_file(box, "/run/heard") == "before"

    box.restore(snapshot)
    assert probe(box, "www") == [OPEN]
    assert "connection abort" in await_file(box, "/run/ended")
    assert box.sh("grep -c ':0051.* 01 ' /proc/net/tcp") == "2"


def test_a_fork_and_a_restarted_sandbox_have_it_at_once(daemon, box):
    child = box.fork()
    assert probe(child, "www") + probe(box, "www") == [OPEN, OPEN]
    child.stop()
    child.start()
    assert probe(child, "www") == [OPEN]


def test_a_child_may_give_it_up_and_a_grandchild_take_it_back(daemon, box):
    child = daemon.api.create(snapshot_id=box.snapshot()["id"], network="none")
    assert probe(child, PUBLIC) == [UNREACHABLE]
    assert child.record()["network"] == "none"
    assert probe(child.fork(network="outbound"), "www") == [OPEN]


def test_a_template_passes_it_on_unless_asked_not_to(daemon, box):
    daemon.api.call("POST", "/v1/images/commit", {"name": "t", "snapshot_id": box.snapshot()["id"]})
    assert probe(daemon.api.create(image="t"), "www") == [OPEN]
    assert probe(daemon.api.create(image="t", network="none"), PUBLIC) == [UNREACHABLE]


def test_a_sandbox_made_with_none_has_no_card_to_pass_on(daemon):
    box = daemon.api.create(network="none")
    assert box.sh("ls /sys/class/net") == "lo"
    with refused("invalid_state", "without a network card"):
        box.fork(network="outbound")
    with refused("invalid_request", "outbound or none"):
        box.fork(network="bridged")

    with daemon.api.http.stream("GET", f"/v1/snapshots/{box.snapshot()['id']}/full") as reply:
        start = next(reply.iter_bytes(1 << 16))
    with refused("invalid_request", "no network card"):
        daemon.api.call("PUT", f"/v1/load?sandbox_id={daemon.api.create().id}", content=start)


def test_an_inspection_has_none(daemon, box):
    box.sh("mkdir p; echo >p/offline; echo >p/online")
    script = f"if : <>/dev/tcp/{PUBLIC}/{ECHO_PORT}; then cat p/online; else cat p/offline; fi"
    daemon.api.call("POST", f"{box.path}/prune", {"command": script, "directory": "p"})
    assert box.sh("ls p") == "offline"


def test_captures_and_rewinds_are_exact_under_traffic(daemon, box):
    """The daemon compares all of RAM each time."""
    bash(box, f"""
        head -c 2M /dev/urandom >/run/sent
        until [ -e /run/stop ]; do
            exec 3<>/dev/tcp/{PUBLIC}/{ECHO_PORT}
            cat /run/sent >&3 &
            head -c 2M <&3 >/run/echoed
            cmp -n $(wc -c </run/echoed) /run/sent /run/echoed >>/run/faults
            wc -c </run/echoed >/run/round
        done && echo stopped >/run/stopped &
    """)
    whole_round = "rm -f /run/round; until grep -qs 2097152 /run/round; do sleep .1; done"
    for _ in range(3):
        snapshot = box.snapshot()
        assert box.sh(f"{whole_round}; cat /run/faults", timeout_ms=60_000) == ""
        box.restore(snapshot)
    box.sh("touch /run/stop")
    await_file(box, "/run/stopped")


def test_a_back_end_that_stops_reading_holds_up_no_capture_or_rewind(daemon, box):
    assert probe(box, PUBLIC) == [OPEN]
    (stack,) = stack_pids(daemon)
    os.kill(stack, signal.SIGSTOP)
    bash(box, f"timeout 2 dd if=/dev/zero bs=60000 >/dev/udp/{PUBLIC}/{OTHER_PORT}")
    box.restore(box.snapshot())
    assert probe(box, PUBLIC) == [OPEN]
    wait_for(lambda: has_ended(stack), "the old stack to end")


@pytest.mark.parametrize("victim", ["stack", "gateway"])
def test_a_dead_back_end_is_replaced_under_a_running_guest(daemon, box, victim):
    bash(box, LISTENER)
    (stack,) = stack_pids(daemon)
    os.kill(stack if victim == "stack" else gateway_pid(daemon), signal.SIGKILL)
    assert "connection abort" in await_file(box, "/run/ended")
    assert probe(box, "www", HOST) == [OPEN, REFUSED] and has_ended(stack)


def test_the_operator_opens_single_ports_and_ranges_but_no_range_opens_the_host(daemon, box):
    daemon.restart(network_allow=f"127.0.0.1:{ECHO_PORT}, 10.9.0.0/28, 203.0.113.0/24")
    targets = GATEWAY, PRIVATE, f"{GATEWAY}/{OTHER_PORT}", PRIVATE_DNS, HOST
    assert probe(box, *targets) == [OPEN, OPEN, REFUSED, REFUSED, REFUSED]


def test_a_host_that_cannot_enforce_it_says_why_and_still_restores(daemon, box):
    snapshot = box.snapshot()
    daemon.wrapper = ["setpriv", "--bounding-set=-net_admin"]
    daemon.kill_vms(program="cairn-net")
    daemon.restart()

    status = daemon.api.call("GET", "/v1/status")
    assert status["network"] == "none" and "CAP_NET_ADMIN" in status["network_reason"]
    doctor = Cairn(CAIRN_STATE_DIR=daemon.state).run("doctor", "--json")
    checks = json.loads(doctor.stdout)["checks"]
    assert any(status["network_reason"] in check["detail"] for check in checks)
    with refused("invalid_state", "CAP_NET_ADMIN"):
        daemon.api.create(network="outbound")

    box.restore(snapshot)
    assert probe(box, PUBLIC) == [UNREACHABLE]
    assert box.fork().record()["network"] == "none"


def test_turning_it_off_takes_it_from_running_guests_and_leaves_nothing(daemon, box):
    assert probe(box, PUBLIC) == [OPEN]
    processes = {gateway_pid(daemon), *stack_pids(daemon)}
    daemon.restart(network="off")
    assert probe(box, PUBLIC) == [UNREACHABLE]
    assert nft("list", "ruleset") == "" and all(map(has_ended, processes))


def test_the_gateway_ends_with_the_last_sandbox_and_the_daemon(daemon, box):
    assert probe(box, PUBLIC) == [OPEN] and stack_pids(daemon)
    box.stop()
    wait_for(lambda: "elements" not in nft("list", "ruleset"), "every stack to end")
    assert not stack_pids(daemon)

    daemon.stop()
    wait_for(lambda: not daemon.vm_processes("cairn-net"), "the gateway to end")
    daemon.start()
    box.start(cold=True)
    assert probe(box, "www") == [OPEN]
