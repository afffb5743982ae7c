# Great Britain's STATS19 tables of collisions, vehicles and casualties: a folder or a zip.
# The codes are those of the Department for Transport's data guide. It ran on made-up files only.
defaults:
  - accidents
  - _self_
kind: stats19
key: [collision_index]
columns:
  outcome: collision_severity
  road: road_type
  vehicles: number_of_vehicles
fatal: [1]
date_order: day_first
unknown: ["-1"]
aliases:
  collision_index: [accident_index]
  collision_severity: [accident_severity, legacy_collision_severity, casualty_severity]
  first_road_class: [1st_Road_Class]
  first_point_of_impact: [1st_Point_of_Impact]
# What is known on arrival at the scene. Whether the police came, and the other severities, are not.
tables:
  accidents:
    columns: [date, time, latitude, longitude, number_of_vehicles, road_type, police_force, first_road_class,
      speed_limit, junction_detail, light_conditions, weather_conditions, road_surface_conditions,
      urban_or_rural_area]
  vehicles:
    many: true
    columns: [vehicle_type, vehicle_manoeuvre, skidding_and_overturning, hit_object_off_carriageway,
      first_point_of_impact, sex_of_driver, age_of_driver]
  people:
    many: true
    columns: [collision_severity, casualty_class, age_of_casualty]
names:
  number_of_vehicles: vehicles
  people: casualties
  first_road_class: class of road
  junction_detail: junction
  light_conditions: light
  weather_conditions: weather
  road_surface_conditions: surface
  urban_or_rural_area: area
  vehicle_type: vehicle
  vehicle_manoeuvre: manoeuvre
  hit_object_off_carriageway: object hit off the road
  casualty_class: casualty
codes:
  police_force: {}
  road_type: {1: roundabout, 2: one-way street, 3: dual carriageway, 6: single carriageway, 7: slip road,
    9: unknown, 12: one-way street or slip road}
  first_road_class: {1: motorway, 2: A(M) road, 3: A road, 4: B road, 5: C road, 6: unclassified}
  speed_limit: {20: 20 mph, 30: 30 mph, 40: 40 mph, 50: 50 mph, 60: 60 mph, 70: 70 mph, 99: unknown}
  # The codes from 13 to 19 are those of 2024.
  junction_detail: {0: none, 1: roundabout, 2: mini-roundabout, 3: T or staggered, 5: slip road, 6: crossroads,
    7: over four arms, 8: private entrance, 9: other, 13: T or staggered, 16: crossroads, 17: over four arms,
    18: private entrance, 19: other, 99: unknown}
  light_conditions: {1: daylight, 4: dark with lights on, 5: dark with lights off, 6: dark without lights,
    7: dark with lights unknown}
  weather_conditions: {1: fine, 2: rain, 3: snow, 4: fine and windy, 5: rain and wind, 6: snow and wind,
    7: fog, 8: other, 9: unknown}
  road_surface_conditions: {1: dry, 2: wet, 3: snow, 4: ice, 5: flooded, 6: oil, 7: mud, 9: unknown}
  urban_or_rural_area: {1: urban, 2: rural, 3: unallocated}
  vehicle_type: {1: bicycle, 2: moped, 3: light motorcycle, 4: medium motorcycle, 5: heavy motorcycle, 8: taxi,
    9: car, 10: minibus, 11: bus or coach, 16: horse, 17: farm vehicle, 18: tram, 19: van, 20: light lorry,
    21: heavy lorry, 22: mobility scooter, 23: other motorcycle, 33: e-scooter or the like, 90: other,
    97: other motorcycle, 98: other goods vehicle, 99: unknown}
  vehicle_manoeuvre: {1: reversing, 2: parked, 3: waiting, 4: slowing, 5: moving off, 6: U-turn, 7: turning left,
    8: waiting, 9: turning right, 10: waiting, 11: changing lane, 12: changing lane, 13: overtaking,
    14: passing a stopped vehicle, 15: overtaking on the nearside, 16: going ahead, 17: going ahead,
    18: going ahead, 19: going ahead, 20: parking, 99: unknown}
  skidding_and_overturning: {0: none, 1: skidded, 2: overturned, 3: jackknifed, 4: overturned, 5: overturned,
    9: unknown}
  hit_object_off_carriageway: {0: none, 1: sign or signal, 2: lamp post, 3: pole, 4: tree, 5: bus stop,
    6: central barrier, 7: side barrier, 8: water, 9: ditch, 10: other, 11: wall or fence, 99: unknown}
  first_point_of_impact: {0: none, 1: front, 2: back, 3: offside, 4: nearside, 9: unknown}
  sex_of_driver: {1: male, 2: female, 3: unknown}
  casualty_class: {1: driver or rider, 2: passenger, 3: pedestrian}
