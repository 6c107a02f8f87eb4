"""Runs the TypeScript SDK's own tests against its packed package, installed outside the checkout.

Needs `npm ci` and `npm run build` in sdk/typescript first.
"""

import json
import os
import shutil
import socket
import subprocess

import pytest
from e2e.containers import Container, file, tar
from e2e.test_forward import SERVERS
from harness import ROOT

SDK = ROOT / "sdk/typescript"
MODULES = SDK / "node_modules"
MCP_DEPENDENCIES = ["@modelcontextprotocol/sdk", "zod"]
BROWSER_TEST = "browser.test.js"
FLEET_TEST = "fleet.test.js"
NODE_TESTS = sorted({path.name for path in SDK.glob("test/*.test.js")} - {BROWSER_TEST, FLEET_TEST})


def run(directory, *command, **variables):
    done = subprocess.run(
        command,
        cwd=directory,
        env={**os.environ, **variables},
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_node_test(project, name, daemon, **variables):
    command = ["node", "--expose-gc", "--test-reporter=spec", f"test/{name}"]
    variables.update(CAIRN_TEST_SERVERS=SERVERS, CAIRN_TEST_IMAGE=str(project / "image.tar"))
    print(run(project, *command, **daemon.environment, **variables))


@pytest.fixture(scope="session")
def project(tmp_path_factory):
    """A user's project that depends on the package."""
    assert (SDK / "dist").is_dir(), f"run `npm ci` and `npm run build` in {SDK}"
    directory = tmp_path_factory.mktemp("typescript")

    def pack(source):
        return "file:" + run(directory, "npm", "pack", "--ignore-scripts", source).strip()

    manifest = {
        "type": "module",
        "dependencies": {"cairn-sdk": pack(SDK)},
        # Spares the registry, and still installs each only if the package asks for it.
        "overrides": {
            "ws": pack(MODULES / "ws"),
            **{name: f"file:{MODULES / name}" for name in MCP_DEPENDENCIES},
        },
    }
    (directory / "package.json").write_text(json.dumps(manifest))
    options = ["--offline", "--no-audit", "--ignore-scripts", "--install-strategy=nested"]
    run(directory, "npm", "install", *options)
    for tool in "playwright-core", "@lifo-sh", "@esbuild", "@modelcontextprotocol":
        (directory / "node_modules" / tool).symlink_to(MODULES / tool)
    shutil.copytree(SDK / "test", directory / "test")
    (directory / "image.tar").write_bytes(Container(tar(file("note"))).oci_archive())
    return directory


@pytest.mark.parametrize("name", NODE_TESTS)
def test_in_node(project, daemon, name):
    run_node_test(project, name, daemon)


def test_in_chromium(project, start_daemon):
    chromium = shutil.which("chromium")
    assert chromium, "chromium is not on PATH"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        origin = f"http://127.0.0.1:{probe.getsockname()[1]}"
    daemon = start_daemon(allow_origins=origin)
    run_node_test(
        project, BROWSER_TEST, daemon, CAIRN_TEST_ORIGIN=origin, CAIRN_TEST_CHROMIUM=chromium
    )


def test_types_need_nothing_but_the_package(project):
    options = ["--noEmit", "--strict", "--module", "nodenext", "--target", "es2022"]
    run(project, MODULES / ".bin/tsc", *options, "test/types.ts")


@pytest.mark.parametrize("platform", ["node", "browser"])
def test_the_plain_sdk_holds_nothing_of_the_mcp_server(project, platform):
    options = ["--bundle", "--format=esm", f"--platform={platform}"]
    bundle = run(project, MODULES / ".bin/esbuild", *options, "cairn-sdk")
    assert "dist/events.js" in bundle
    assert [name for name in [*MCP_DEPENDENCIES, "dist/mcp"] if name in bundle] == []
