import base64

import pytest
from harness import refused
from inside import NOTES, forking_daemon, restore_path, route  # noqa: F401

DESCRIBE = NOTES + r"""
    cd /workspace/top; find . -printf '%p %y %m %U:%G %T@ %l\n' | LC_ALL=C sort | cat -v
    find . -type f -size -2000k -exec md5sum {} + | LC_ALL=C sort | cat -v
    stat -c '%n %h %s %t:%T' twin-a twin-b holes device; tail -c 4 holes
    for name in script gone kept touched; do shown $name; done
"""

TREE = NOTES + r"""
    mkdir -p top/kept top/gone/deep top/becomes-file top/becomes-link above/private/below; cd top
    for name in kept/same kept/edited gone/deep/f becomes-file/f becomes-link/f becomes-dir \
        touched script twin-a ../outside ../above/private/below/f; do echo $name >$name; done
    ln twin-a twin-b; ln -s kept link; mkfifo pipe; mknod device c 1 3; : >empty
    head -c 1000000 /dev/urandom >random; echo end | dd of=holes bs=1M seek=100000 status=none
    echo odd >"$(printf 'odd\377')"; chown -h 12:34 script link gone; chmod 4755 script
    chmod 1770 gone; chmod 700 ../above/private
    note script short; note gone $(printf 'long%.0s' $(seq 100))
"""

DAMAGE = NOTES + r"""
    cd top; echo more >>kept/edited; touch touched ../outside-added; echo new >../outside
    rm -r gone becomes-* twin-? link pipe device empty holes odd*; chown 0 script
    touch -r random /run/time; printf XXXXXXXX | dd of=random conv=notrunc status=none
    touch -r /run/time random; echo file >becomes-file; ln -s kept becomes-link
    mkdir -p becomes-dir/added added/deep; touch added/deep/f kept/added
    note kept gained; note touched gained
"""


@pytest.fixture(scope="module")
def original(forking_daemon):  # noqa: F811
    box = forking_daemon.api.create()
    box.sh(TREE)
    return box, box.snapshot()


@pytest.fixture
def box(original):
    original[0].restore(original[1])
    return original[0]


@pytest.fixture
def snapshot(original):
    return original[1]


def test_a_tree_is_put_back_as_it_was_and_the_rest_is_left_alone(box, snapshot):
    stayers = "stat -c %i top top/kept top/kept/same"
    expected = box.sh(DESCRIBE), box.sh(stayers)
    assert "short" in expected[0] and "longlong" in expected[0]
    box.sh(DAMAGE)

    result = restore_path(box.api, snapshot, "top/")
    assert (box.sh(DESCRIBE), box.sh(stayers)) == expected
    assert box.sh("test -e outside-added -a ! -e /.cairn-imports; cat outside") == "new"
    assert (result["path"], result["removed"]) == ("/workspace/top", 5)


def test_a_file_brings_back_its_missing_parents_alone(box, snapshot):
    box.sh("rm -r above/private; chmod 711 above")
    assert restore_path(box.api, snapshot, "above/private/below/f")["restored"] == 1
    assert box.sh("stat -c %a above above/private; cat above/private/below/f").split() == [
        "711", "700", "../above/private/below/f",
    ]


def test_a_name_that_is_not_text_is_given_in_base64(box, snapshot):
    box.sh("rm top/odd* top/empty")
    body = {"path_base64": base64.b64encode(b"/workspace/top/odd\xff").decode()}
    assert box.api.call("POST", route(snapshot, "files/restore"), body).items() >= body.items()
    assert box.sh("cat top/odd*; test ! -e top/empty") == "odd"


def test_a_restore_that_cannot_finish_changes_nothing(box, snapshot):
    box.sh("cd top; echo new | tee kept/edited >touched; touch added; chattr +i touched")
    contents = "cd top; ls . kept; cat kept/edited touched"
    before = box.sh(contents)
    with refused("invalid_request", "top/touched"):
        restore_path(box.api, snapshot, "top")
    assert box.sh(contents) == before


def test_what_cannot_be_restored_is_refused(box, snapshot):
    box.sh("touch new; rm -r above; ln -s top above; mount -t tmpfs none top/kept")
    for path, code, naming in [
        ("new", "not_found", "not in the snapshot"),
        ("above/private", "invalid_state", "/workspace/above"),
        ("top/kept/same", "invalid_request", "mounted"),
    ]:
        with refused(code, naming):
            restore_path(box.api, snapshot, path)
    box.sh("test -e new -a -L above")

    for body in [{}, {"path_base64": "?"}]:
        with refused("invalid_request", "path"):
            box.api.call("POST", route(snapshot, "files/restore"), body)
