# @package _global_
# The vru default's image network on the last second, beside the spectra of the whole window.
defaults:
  - /recipe/vru/best
  - /recipe/vru/any_phone
  - _self_
encoder:
  recurrence:
    last_s: 1.0
model:
  head:
    dropout: 0.2
stack:
  others: [spectra]
