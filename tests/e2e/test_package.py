"""What is built from a clone works once the clone is gone. The .deb is run by tests/host."""

import re
import shutil
import subprocess
from pathlib import Path

from harness import BUILD, ROOT


def run(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def files_under(top):
    found = (path for path in top.rglob("*") if not path.is_dir())
    return {str(path.relative_to(top)).removesuffix(".gz") for path in found}


def assert_package_is_whole(unpacked, prefix):
    assert {"share/man/man1/cairn.1", "share/man/man8/cairnd.8"} < files_under(prefix)
    assert files_under(prefix) < files_under(unpacked / "usr")
    assert "/etc/cairn/cairnd.conf\n" in (unpacked / "DEBIAN/conffiles").read_text()

    [unit] = unpacked.glob("**/systemd/system/cairn.service")
    text = unit.read_text() + (unpacked / "etc/apparmor.d/cairn-disk").read_text()
    named = re.findall(r"/((?:usr|etc)/[\w/]*cairn[\w/.-]*)", text)
    assert named and set(named) <= files_under(unpacked)


def assert_process_rolls_back(program, daemon):
    def cairn(*arguments):
        return run(program, *arguments, env=daemon.environment)

    cairn("create", "--name=box", "--vcpus=1", "--ram-mb=256", "--disk-gb=2")
    pid = cairn("exec", "box", "--", "sh", "-c", "sleep 1000 >/dev/null 2>&1 & echo $!")
    cairn("snapshot", "create", "box", "before")
    cairn("exec", "box", "--", "pkill", "sleep")
    cairn("snapshot", "restore", "box", "before")
    assert cairn("exec", "box", "--", "pgrep", "sleep") == pid


def test_a_clone_builds_the_package_and_installs_by_meson(tmp_path, start_daemon, monkeypatch):
    """One test, so that there is one build."""
    clone, unpacked, prefix = (tmp_path / name for name in ("clone", "unpacked", "prefix"))
    run("git", "clone", "--quiet", ROOT.as_uri(), clone)
    monkeypatch.setenv("DEB_BUILD_OPTIONS", "noopt")
    package = Path(run(clone / "deploy/build-package").strip())
    run("dpkg-deb", "--raw-extract", package, unpacked)

    [build] = package.parent.glob("cairn-source/obj-*")
    run("meson", "configure", build, f"--prefix={prefix}")
    run("meson", "install", "-C", build)
    shutil.rmtree(clone)

    assert_package_is_whole(unpacked, prefix)
    assert_process_rolls_back(prefix / "bin/cairn", start_daemon(program=prefix / "sbin/cairnd"))


def test_the_settings_file_explains_every_setting():
    text = run(ROOT / "deploy/write-settings", input=(ROOT / "docs/man/cairnd.8.scd").read_text())
    options = re.findall(r"^  --([\w-]+)", run(BUILD / "cairnd", "--help"), re.M)
    settings = re.findall(r"^#?([\w-]+) = ", text, re.M)
    assert sorted([*settings, "config", "version"]) == sorted(options)
    for paragraph in text.split("\n\n"):
        assert paragraph.startswith(("# ", "## ")) and not re.search(r"\*|\b_|_\b", paragraph)
