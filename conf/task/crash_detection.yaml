# Whether a crash or near-crash is happening now.
defaults:
  - /sampler/windows@_global_.sampler
  - _self_
kind: crash_detection
span_s: 2.5 # the end of the window that is judged; the rest is its past
look_ahead_s: 0.0 # for finished logs: judge the span this much later
crashes: [crash, collision, accident, impact] # a label in no list is refused
near_crashes: [near_crash]
calm: [calm, normal, none, no_crash, false_alarm]
crashes_only: false # leave out the recordings with a near-crash
short_events: hold # one of half a span or less counts where the span holds its middle; or ignore
alarms_per_hour: null # false ones, on data.ordinary; null: 0.45, or fewer if macro F1 is best so
copies: 1.0 # for each training window, so many from copies with other sensors, smoothing and noise
negatives: 0.6 # the same of data.ordinary, a third of whose groups are then learned from
allow: [] # channels that may all but give the label away
