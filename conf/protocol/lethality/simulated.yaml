# @package _global_
defaults:
  - /protocol/lethality/accidents
  - _self_
data:
  kind: police
  rows: 20000
