"""Measures Cairn beside stock libvirt, on the same guest and in one run."""
