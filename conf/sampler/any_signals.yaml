# Windows for a task that knows nothing of its signals.
window_s: 2.0
stride_s: ${sampler.window_s}
max_gap_s: ${sampler.window_s}
resample: average
gravity: null # null: if every training recording has it
