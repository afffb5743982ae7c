"""The peers that need an environment of their own. Nothing here imports roadzoo."""
