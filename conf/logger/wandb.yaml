# Weights & Biases; offline unless you are logged in.
kind: wandb
project: roadzoo
