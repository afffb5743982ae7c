# Windows at a regular stride.
kind: windows
window_s: ???
stride_s: ???
train_stride_s: null # between training windows; null: the same
first_end_s: null # when the first window ends; null: as early as it can
max_gap_s: ??? # windows start afresh after a longer gap between rows
resample: hold # the latest row; or average, or interpolate (docs/data.md)
rate_hz: null # null: the format's own
min_rate_hz: null # slower recordings are refused; training may raise it (docs/data.md)
gravity: false # whether acceleration must include it
channels: null # null: all
exclude: []
