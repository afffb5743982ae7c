# Weights & Biases; offline unless you are logged in.
kind: wandb
project: roadzoo
entity: null
group: null # null: the trials of a sweep share one
offline: false
