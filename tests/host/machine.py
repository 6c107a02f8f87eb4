"""An emulated machine whose CPU can run KVM, and whose disk forgets what was never flushed."""

import os
import signal
import socket
import subprocess

from harness import Api, wait_for

PATIENCE = 900


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Machine:
    """`directory` holds what disk.make left, and gets the console's log."""

    def __init__(self, directory):
        self.directory = directory
        self.ssh_port, self.api_port = free_port(), free_port()
        self.api = Api("", "")
        self.processes = []

    def _start(self, *command):
        self.processes.append(
            subprocess.Popen(command, cwd=self.directory, stdin=subprocess.DEVNULL,
                             env={**os.environ, "TMPDIR": str(self.directory)})
        )
        return self.processes[-1]

    def _ssh(self, *arguments):
        options = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=QUIET",
                   "ControlPath=ssh.sock", "IdentityFile=key", "IdentitiesOnly=yes",
                   "BatchMode=yes", "KexAlgorithms=curve25519-sha256", "ConnectTimeout=20"]
        return ["ssh", "-F/dev/null", f"-p{self.ssh_port}", *(f"-o{option}" for option in options),
                "root@127.0.0.1", *arguments]

    def _log_in(self):
        assert self.qemu.poll() is None, (self.directory / "console").read_text()
        forward = f"-L127.0.0.1:{self.api_port}:127.0.0.1:7420"
        return subprocess.run(self._ssh("-MNf", forward), cwd=self.directory).returncode == 0

    def boot(self):
        for name in ("disk.sock", "ssh.sock"):
            (self.directory / name).unlink(missing_ok=True)
        # Writes stay in the cache filter, and die with it, until the host flushes them.
        self._start("nbdkit", "--foreground", "--unix=disk.sock", "--filter=cache", "--filter=fua",
                    "file", "disk", "cache=writeback", "fuamode=discard")
        wait_for((self.directory / "disk.sock").exists, "the host's disk")
        self.qemu = self._start(
            "qemu-system-x86_64", "-nodefaults", "-display", "none", "-no-reboot",
            "-accel", "tcg", "-cpu", "max,la57=off", "-m", "8G",
            "-kernel", "kernel", "-initrd", "initrd",
            "-append", "root=/dev/vda rw console=ttyS0 quiet panic=-1 "
                       "mitigations=off norandmaps",
            "-chardev", "file,id=console,path=console,append=on", "-serial", "chardev:console",
            "-drive", "if=virtio,format=raw,file=nbd+unix:///?socket=disk.sock",
            "-nic", f"user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{self.ssh_port}-:22",
        )
        wait_for(self._log_in, "the host to boot", PATIENCE)

    def spawn(self, script, **options):
        return subprocess.Popen(self._ssh(f"set -e; {script}"), cwd=self.directory, text=True,
                                stdin=subprocess.DEVNULL, **options)

    def sh(self, script):
        """Gives the output of a script that must succeed."""
        process = self.spawn(script, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, output + errors
        return output.strip()

    def await_service(self):
        """Waits for a start that is under way, and makes none."""
        key = self.sh(
            "while systemctl list-jobs cairn.service | grep -q cairn ||"
            "  systemctl is-active cairn | grep -q activating; do sleep 1; done;"
            "systemctl is-active --quiet cairn || { journalctl --boot --unit=cairn; exit 1; };"
            ". /var/lib/cairn/client.env; echo $CAIRN_API_KEY"
        )
        self.api.point_at(f"http://127.0.0.1:{self.api_port}", key)

    def configure(self, *settings):
        lines = "\n".join(settings)
        self.sh(f"echo '{lines}' >>/etc/cairn/cairnd.conf; sync; systemctl restart cairn")

    def assert_nothing_denied(self):
        denials = self.sh("dmesg --read-clear | grep 'apparmor=.DENIED' || true")
        assert not denials, denials

    def cut_power(self):
        """Both stand still first, so that neither outlives the other."""
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for process in self.processes:
                process.send_signal(number)
        while self.processes:
            self.processes.pop().wait()

    def shut_down(self):
        self.spawn("systemctl start --no-block poweroff.target").wait()
        assert self.qemu.wait(PATIENCE) == 0
        self.cut_power()
