# @package _global_
defaults:
  - /encoder/spectra@encoder
  - /stack/mean@stack
  - /recipe/vru/any_phone
  - _self_
training:
  augment:
    views: 4
