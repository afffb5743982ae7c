"""A run and its folder; sweeps, searches, launchers, loggers and comparisons."""
