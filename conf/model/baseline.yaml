# The plain boosting that every run shows beside its model.
defaults:
  - boosting
