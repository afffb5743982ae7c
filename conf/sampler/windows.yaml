# Windows at a regular stride.
kind: windows
window_s: ???
stride_s: ???
train_stride_s: null # between training windows; null: the same
most_train_windows: null # of more, the groups with the most are thinned; null: all
first_end_s: null # when the first window ends; null: as early as it can
shortest_s: null # after a start or gap, so little is enough, and is mirrored to fill a window
max_gap_s: ??? # windows start afresh after a longer gap between rows
resample: hold # the latest row; or average, or interpolate (docs/data.md)
rate_hz: null # null: the format's own
min_rate_hz: null # slower recordings are refused; training may raise it (docs/data.md)
gravity: false # whether acceleration must include it
any_phone: false # also take linear acceleration, and any rate from min_rate_hz (docs/modes.md)
channels: null # null: all
exclude: []
sensor_sets: null # lists of channels that must be enough, beside those that each file has
