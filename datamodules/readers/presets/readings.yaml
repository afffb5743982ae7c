name: a row for each reading
headers:
  - &time [time_s, time, timestamp, seconds, t, datetime]
  - &name [signal, signal name, channel, parameter, pid, variable, name]
  - value
readings: {name: *name, value: value, unit: [unit, units]}
columns:
  time: *time
