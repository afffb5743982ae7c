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
  point: null # WKT, as in POINT (2.35 48.85); this and the next two only if they are named
  easting: null
  northing: null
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
date_parts: [] # the headers of the year, month and day, where no column holds the date
crs: null # of point, easting and northing, such as EPSG:27700; null: a point is in degrees
id: null # the header that names an accident, carried into the predictions; null: found
carry: [] # more headers whose columns go into the predictions
key: [] # the header, or headers, by which tables of vehicles and persons join the accidents
tables: {} # their kinds, as in baac.yaml; empty: found
route: [] # the headers that together name a road
km: null # the header of the distance along it. With both, hot spots are sections of road
site_km: null # the size of a hot spot; null: to suit the number of accidents
unknown: [] # cells that mean "not known", such as -1
aliases: {} # for a header, those that other years give it
names: {} # for a header, what pages call it
codes: {} # for a header, the name of each code; codes with one name become one
