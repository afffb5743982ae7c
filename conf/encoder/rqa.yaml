# Recurrence measures of each signal, as features.
kind: rqa
rqa:
  orientation_free: true # where the channels are a phone's, with gravity
  delay: auto # or in samples
  dimension: auto
  threshold: auto # or a distance in mean deviations
