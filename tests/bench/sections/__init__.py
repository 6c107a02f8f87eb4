"""Each section is a module whose `run(bench, report)` measures a group of targets."""
