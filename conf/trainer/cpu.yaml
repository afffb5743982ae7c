# Train on the CPU.
defaults:
  - default
  - _self_
accelerator: cpu
