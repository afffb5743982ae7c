# @package _global_
# The lethality paper's: nine inputs, SMOTE and thinning, and the vote of an SVM with bagged trees.
defaults:
  - override /task: lethality
  - override /model: vote
sampler:
  channels: [month, day, weekday, hour, half_day, type, injury, road, cluster]
  injury: true
  smote: true
