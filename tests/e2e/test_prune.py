from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import refused, wait_for

LIBRARY = """
    mkdir -p lib/a lib/.bin; cd lib; : >empty; cp /bin/true program; ln -s a/linked link
    for name in read a/linked a/unread a/package.json .bin/tool written twin
    do echo 1234 >$name; done
    ln twin a/twin; cat a/unread; echo outside >../outside
"""
USE = "cat lib/read lib/link; lib/program; echo more >>lib/written; touch side-effect"


def prune(box, **fields):
    return box.api.call("POST", f"{box.path}/prune", {"directory": "lib", **fields})


def files(box):
    return box.sh("find . ! -type d -printf '%P\\n' | LC_ALL=C sort").split()


@pytest.fixture
def project(box):
    box.sh(LIBRARY)
    return box


def test_only_what_the_command_used_is_kept(project):
    before = files(project)
    options = {"argv": ["sh", "-c", USE], "keep": ["package.json", ".bin"]}
    assert prune(project, **options, dry_run=True)["deleted"] == 3
    assert files(project) == before

    assert prune(project, **options) == {"before": 10, "after": 7, "deleted": 3, "freed_bytes": 10}
    assert set(before) - set(files(project)) == {"lib/a/unread", "lib/a/twin", "lib/twin"}
    assert project.sh("cat lib/written") == "1234" and "side-effect" not in files(project)


def test_a_mistake_removes_nothing(project):
    before = files(project)
    for fields, naming in [
        ({"argv": ["sh", "-c", "echo broken >&2; exit 1"]}, "broken"),
        ({"argv": ["sleep", "1000"], "timeout_ms": 100}, "timeout_ms"),
        ({"argv": ["true"], "directory": "missing"}, "missing"),
        ({"argv": ["true"], "directory": None}, "directory"),
        ({"argv": ["true"], "keep": ["a/unread"]}, "keep"),
    ]:
        with refused("invalid_request", naming):
            prune(project, **fields)
    assert files(project) == before


def test_a_file_that_changes_meanwhile_is_kept(start_daemon):
    daemon = start_daemon()
    box = daemon.api.create()
    box.sh(LIBRARY)

    with ThreadPoolExecutor(1) as pool:
        pruning = pool.submit(prune, box, argv=["sleep", "5"])
        wait_for(lambda: len(daemon.vm_processes()) > 2, "the throwaway fork")
        box.sh("echo 4321 >lib/a/unread; echo new >lib/new")
        pruning.result()
    assert files(box) == ["lib/a/unread", "lib/empty", "lib/link", "lib/new", "outside"]
