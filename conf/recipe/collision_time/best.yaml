# @package _global_
defaults:
  - /network/backbone
  - /recipe/collision_time/backbone
  - /stack/ensemble@stack
  - _self_
model:
  name: efficientnet_b4.ra2_in1k
training:
  refit: true
  patience: ${trainer.max_epochs} # the schedule runs to its end
trainer:
  max_epochs: 5
