# Any table with a row for each accident: a file, a zip or a folder of them.
kind: accidents
path: null
encoding: null # of text files, such as cp1251; null: detected
preset: null # a YAML file of these settings, as `roadzoo inspect --save` writes it
columns: # headers, where they are not these names; all but the outcome may be absent
  outcome: null # or `fatal`: a number of deaths, or yes and no
  date: null # with or without the time
  time: null
  latitude: null
  longitude: null
  type: null
  road: null
  injury: null
  people: null
  vehicles: null
fatal: [] # the outcome's values that mean a death, if it is written in another way
survived: [] # values that mean no death, though they read like one
inputs: null # the other columns that a model may read; null: all but identifiers and free text
categories: [] # inputs whose numbers are codes, such as a road's
date_order: null # day_first or month_first, where the dates themselves do not show it
hhmm: null # whether the time 15 is 00:15, as 1530 is 15:30; null: as the column shows
