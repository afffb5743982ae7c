"""Accuracy and speed beside the peers. See `python -m benchmarks --help`."""
