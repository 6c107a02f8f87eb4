"""The Python SDK as users get it: built into a wheel, and installed outside the checkout."""

import os
import re
import shutil
import subprocess
import sys

import pytest
from harness import ROOT

SDK = ROOT / "sdk/python"

# Under --strict, an ignore comment that is not needed is itself an error.
TYPED_PROGRAM = """
from typing import assert_type
from cairn import *

def blocking(client: Cairn) -> None:
    box = assert_type(client.sandboxes.create(name="a"), Sandbox)
    assert_type(box.forks(2), list[Sandbox])
    assert_type(client.snapshots.list(), list[Snapshot])
    assert_type(box.attempt(lambda it: it.exec("true")), ExecResult)
    with box.attempt() as snapshot, box.spawn() as process:
        assert_type(snapshot, Snapshot)
        assert_type(process, Process)
        assert_type(list(process), list[Output])
    assert_type(box.import_snapshot(box.export_snapshot_stream()), Manifest | None)
    assert_type(list(client.snapshots.diff("id").files), list[FileChange])
    assert_type((box.forward(80), box.connect(80)), tuple[Listener, Connection])
    assert_type(client.sandboxes.load(client.snapshots.save_stream("id")), Arrival)
    assert_type(client.bucket.recover().sandboxes[0], Sandbox)
    box.exec("true", timeout=1)  # type: ignore[call-arg]

async def awaited(client: AsyncCairn) -> None:
    box = assert_type(await client.sandboxes.create(name="a"), AsyncSandbox)
    assert_type(await box.forks(2), list[AsyncSandbox])
    assert_type(await client.snapshots.list(), list[Snapshot])
    assert_type(await box.attempt(lambda it: it.exec("true")), ExecResult)
    async with box.attempt() as snapshot, await box.spawn() as process:
        assert_type(snapshot, Snapshot)
        assert_type(process, AsyncProcess)
        assert_type([output async for output in process], list[Output])
    assert_type(read_snapshot_metadata(await box.export_snapshot()), Manifest | None)
    assert_type([event async for event in await client.events()], list[Event])
    assert_type(await client.snapshots.files("id").read("note"), bytes)
    assert_type((await client.bucket.pull("id")).sandbox, AsyncSandbox)
    await box.restore(1)  # type: ignore[arg-type]
    box.stop()  # type: ignore[unused-coroutine]
    with client:  # type: ignore[misc]
        pass
"""


def run(*command, cwd, **variables):
    environment = {"PATH": os.environ["PATH"], "HOME": str(cwd), **variables}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A directory in which the wheel is installed."""
    place = tmp_path_factory.mktemp("wheel")
    shutil.copytree(SDK, place / "source")
    pip = [sys.executable, "-m", "pip"]
    offline = ["--no-index", "--no-deps"]
    run(*pip, "wheel", *offline, "--no-build-isolation", "./source", cwd=place)
    shutil.rmtree(place / "source")
    run(*pip, "install", *offline, "--target", "site", *place.glob("*.whl"), cwd=place)
    return place / "site"


def test_the_manuals_examples_run_on_the_installed_wheel(site, daemon, tmp_path):
    examples = re.findall(r"```python\n(.*?)```", (SDK / "README.md").read_text(), re.DOTALL)
    (tmp_path / "manual.py").write_text("\n".join([*examples, "import cairn; print(cairn)"]))
    variables = {"PYTHONPATH": str(site), **daemon.environment}
    output = run(sys.executable, "manual.py", cwd=tmp_path, **variables)
    assert output.startswith("first\n")
    assert str(site / "cairn") in output


def test_mypy_sees_exact_types_for_both_clients(site, tmp_path):
    (tmp_path / "program.py").write_text(TYPED_PROGRAM)
    # Reading the dependencies would take most of the time.
    (tmp_path / "mypy.ini").write_text("[mypy]\n[mypy-httpx.*,websockets.*]\nfollow_imports=skip")
    run(sys.executable, "-m", "mypy", "--strict", "program.py", cwd=tmp_path, PYTHONPATH=str(site))
