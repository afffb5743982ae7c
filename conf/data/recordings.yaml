# Your own recordings: tables or phone exports, listed in a table of path, group and label.
kind: recordings
path: null
ordinary: null # for the tasks on driving: a folder of logs without events
encoding: null # of text files, such as cp1251; null: detected
preset: null # a YAML file of these settings, as `roadzoo inspect --save` writes it
platform: null # android or ios, for Sensor Logger exports without their Metadata.csv
rate_hz: null # of plain tables that have no time column
date_order: null # day_first or month_first, where the dates themselves do not show it
dbc: [] # the DBC file or files of raw CAN logs; by default the only one beside a log
bus: null # the only channel of such a log to read
other_columns: false # true: the other columns of plain tables are channels too, if they are safe
channels_may_differ: false # true: a table may lack some vehicle signals
columns: # headers in plain tables, where they are not these names; add a channel with +
  time: null
  recording: null # for several recordings in one table: what tells them apart,
  group: null # the person or vehicle,
  label: null # and each row's label
  acc_x: null
  acc_y: null
  acc_z: null
  gyro_x: null
  gyro_y: null
  gyro_z: null
  rot_x: null
  rot_y: null
  rot_z: null
units: # in plain tables; add one with + for an added channel, or `category`
  time: null # null: as the header or the rate says; or ms, us, ns
  acc: null # m/s2; or g, mg, ft/s2
  gyro: null # rad/s; or deg/s
