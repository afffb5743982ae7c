# Trials side by side on this machine.
_target_: hydra_plugins.roadzoo_launcher.Collector
kind: local
n_jobs: null # null: one for each GPU; without any, one for every four cores, and at least two
