"""The baseline: the same guest on qcow2, driven by libvirt alone."""
