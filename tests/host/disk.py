"""Makes a nested host's disk: Debian, and beside it the package and the tests to run there."""

import hashlib
import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, ROOT, Daemon

HERE = Path(__file__).parent
KERNELS = {
    "bookworm": ["linux-image-cloud-amd64", "linux-image-6.12-cloud-amd64"],
    "trixie": ["linux-image-cloud-amd64"],
}
FILES = {
    "etc/hostname": "nested\n",
    "etc/hosts": "127.0.0.1 localhost nested\n",
    "etc/systemd/network/nested.network": (
        "[Match]\nType=ether\n[Network]\nAddress=10.0.2.15/24\nGateway=10.0.2.2\n"
    ),
    "etc/ssh/sshd_config": "UsePAM no\n",
    # libvirt compiles a profile five times for each VM, and this halves the time.
    "etc/apparmor/parser.conf": (
        "policy-features=/usr/share/apparmor-features/features\nOptimize=no-expr-simplify\n"
    ),
    # Nothing reaches the disk unless someone syncs it.
    "etc/fstab": "/dev/vda / ext4 commit=3600 0 0\n",
    "etc/sysctl.d/disk.conf": "vm.dirty_writeback_centisecs = 0\n",
    # AppArmor's denials must all be logged.
    "etc/sysctl.d/log.conf": "kernel.printk_ratelimit = 0\n",
}
NEEDLESS_UNITS = [
    "docker-registry", "e2scrub_reap", "getty.target", "systemd-binfmt", "systemd-journal-flush",
    "systemd-logind", "systemd-network-generator", "systemd-random-seed", "systemd-update-utmp",
    "timers.target",
]
INSTALLED = {
    "cairnd": "/opt/cairn/tests/host/cairnd",
    "cli/cairn": "/usr/bin/cairn",
}


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def debian(work, suite, package):
    """A directory with all that the package needs, since the host has no network. It is kept."""
    needs = run("dpkg-deb", "--show", "--showformat=${Depends}, ${Recommends}", package, text=True)
    names = KERNELS[suite] + re.findall(r"(?:^|, )([\w.+-]+)", needs)
    recipe = (HERE / "bootstrap").read_text() + " ".join(names)
    root = work / f"{suite}-{hashlib.sha256(recipe.encode()).hexdigest()[:8]}"
    if not root.exists():
        run(HERE / "bootstrap", suite, root, *names)
    return root


def guest_images(work):
    """Building the guests' image takes a network too."""
    with Daemon(cache_dir=work / "cache") as daemon:
        daemon.api.create().delete()
    return work / "cache/images"


def put(path, text):
    """The path may be a hard link to a file that is kept."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)


def add_tests(checkout, package):
    tracked = run("git", "-C", ROOT, "ls-files", text=True).splitlines()
    programs = filter(Path.is_file, [*BUILD.glob("tests/*"), *BUILD.glob("tests/guest/*")])
    for source, name in [
        *((ROOT / name, name) for name in tracked),
        *((path, "build" / path.relative_to(BUILD)) for path in programs),
        (package, "cairn.deb"),
    ]:
        (checkout / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, checkout / name)
    (checkout / "build/cli").mkdir()
    for name, target in INSTALLED.items():
        (checkout / "build" / name).symlink_to(target)


def make(directory, root, linux, images, package):
    """Leaves in the directory `disk`, `kernel`, `initrd` and `key`, which lets root in by SSH."""
    stage = directory / "stage"
    run("cp", "--archive", "--link", root, stage)
    (stage / "var/cache/cairn").mkdir()
    run("cp", "--archive", "--link", images, stage / "var/cache/cairn/images")
    add_tests(stage / "opt/cairn", package)

    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", directory / "key")
    put(stage / "root/.ssh/authorized_keys", (directory / "key.pub").read_text())
    for name, text in FILES.items():
        put(stage / name, text)
    run("chroot", stage, "systemctl", "--quiet", "enable", "systemd-networkd")
    run("chroot", stage, "systemctl", "--quiet", "mask", *NEEDLESS_UNITS)

    for source, name in ("vmlinuz", "kernel"), ("initrd.img", "initrd"):
        shutil.copy(next(stage.glob(f"boot/{source}-{linux}.*")), directory / name)

    run("/sbin/mke2fs", "-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d", stage,
        directory / "disk", "16G")
    shutil.rmtree(stage)
