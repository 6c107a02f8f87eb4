"""The end-to-end tests, run on the nested host against the installed programs."""

# These need a compiler, Node.js, a browser or a mirror, or run another libvirtd or cairnd than the
# installed ones.
LEFT_OUT = [
    "--ignore=e2e/test_cli_quickstart.py",
    "--ignore=e2e/test_console.py",
    "--ignore=e2e/test_libvirtd.py",
    "--ignore=e2e/test_package.py",
    "--ignore=e2e/test_python_sdk_package.py",
    "--ignore=e2e/test_typescript_sdk.py",
    "--deselect=e2e/test_images.py::test_a_built_image",
    "--deselect=e2e/test_images.py::test_after_an_upgrade",
    "--deselect=e2e/test_images_input.py::test_a_daemon_without_root",
    "--deselect=e2e/test_isolation.py::test_a_service_user",
    "--deselect=e2e/test_python_sdk_archives.py::test_through_lifo",
    "--deselect=e2e/test_startup.py::test_it_serves_one_person",
]


def test_the_end_to_end_tests_pass_on_kvm(host, pytestconfig):
    suite = host.spawn(
        "cd /opt/cairn/tests; CAIRN_TEST_SPARES=0 python3 -m pytest --verbose --tb=short "
        f"{' '.join(LEFT_OUT)} {pytestconfig.option.e2e}"
    )
    assert suite.wait() == 0
