# Train on the GPU.
defaults:
  - default
  - _self_
accelerator: gpu
