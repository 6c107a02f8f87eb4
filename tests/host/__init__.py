"""Tests on a nested Debian host that has KVM, systemd, AppArmor and Cairn's package."""
