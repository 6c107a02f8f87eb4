"""The manuals and the bash completion agree with the programs."""

import re
import shlex
import subprocess

from harness.paths import BUILD, ROOT
from test_cli_support import PROGRAM, Cairn

OPTION = r"--[a-z][a-z-]+"


def help_of(*words):
    return Cairn()(*words, "--help")


def commands():
    return re.findall(r"^  ([a-z]+(?: [a-z]+)?)  ", help_of(), re.M)


def options_in(help):
    return set(re.findall(rf"^  (?:-\w, )?({OPTION})", help, re.M))


def headings(page, section):
    """The unindented lines of a manual's section, without their markup."""
    source = (ROOT / "docs/man" / f"{page}.scd").read_text()
    text = re.search(rf"^# {section}\n(.*?)^# ", source, re.M | re.S)[1]
    return [re.sub("[*_]", "", line) for line in re.findall(r"^(\*.*)\n\t", text, re.M)]


def documented_options(page):
    return set(re.findall(OPTION, " ".join(headings(page, "OPTIONS"))))


def test_cairns_manual_has_each_command_and_option():
    helps = [help_of(*command.split()) for command in commands()]
    usages = [re.match(r"Usage: cairn (.*) \[OPTION...](.*)", help).groups() for help in helps]
    assert headings("cairn.1", "COMMANDS") == ["".join(usage) for usage in usages]
    assert documented_options("cairn.1") == options_in("\n".join(helps))


def test_cairnds_manual_has_each_option():
    help = subprocess.check_output([BUILD / "cairnd", "--help"], text=True)
    assert documented_options("cairnd.8") == options_in(help)


def complete(cairn, *words):
    script = f"""source {shlex.quote(str(ROOT / "cli/completion.bash"))}
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
        _cairn "$1"
        printf '%s\\n' "${{COMPREPLY[@]}}" """
    command = ["bash", "-c", script, "bash", PROGRAM, *words]
    output = subprocess.check_output(command, env=cairn.environment, text=True)
    return set(output.splitlines()) - {""}


def test_completion_offers_each_command_and_option():
    assert complete(Cairn(), "s") == {"shell", "stop", "start", "snapshot"}
    for command in commands():
        *group, last = words = command.split()
        assert last in complete(Cairn(), *group, "")
        assert complete(Cairn(), *words, "--") == options_in(help_of(*words))


def test_completion_offers_sandboxes_and_snapshots(daemon, api):
    box = api.create(name="web")
    saved = box.snapshot(name="a $(b)")["id"]
    cairn = Cairn.of(daemon)

    assert complete(cairn, "stop", "web", "") == {box.id, "web"}
    assert complete(cairn, "exec", "--cwd", "=", "/tmp", "w") == {"web"}
    assert complete(cairn, "exec", "web", "") == set()
    assert complete(cairn, "snapshot", "restore", "web", "") == {saved, r"a\ \$\(b\)"}
    assert complete(cairn, "snapshot", "save", "-o", "x", "") == {box.id, "web", saved}
    assert complete(cairn, "create", "--from", "") == {saved}
    assert complete(Cairn(), "--state-dir", daemon.state, "shell", "w") == {"web"}
