# Train on two devices at once; trainer.devices and trainer.num_nodes set more.
defaults:
  - default
  - _self_
devices: 2
