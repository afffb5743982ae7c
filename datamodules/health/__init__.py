"""Whether an input is like the data that a model was trained on.

`profile` is what a model records of that data. `ranges` finds impossible values, `faults` the
windows with an empty or stuck sensor, `scale` the recordings in another unit, and `rows` does all
that for a table of accidents.
"""
