# France's BAAC tables, from the ONISR: a folder or a zip, with one year or several.
defaults:
  - accidents
  - _self_
kind: baac
key: [Num_Acc]
columns:
  outcome: grav # of each person
  time: hrmn
  latitude: lat
  longitude: long
  type: col
  road: catr
fatal: [2]
date_parts: [an, mois, jour]
unknown: ["-1", "#ERREUR", "#VALEURMULTI"]
aliases:
  Num_Acc: [Accident_Id]
# What is known on arrival at the scene. A column that a year lacks is done without.
tables:
  accidents:
    columns: [mois, hrmn, lum, agg, int, atm, col, dep, lat, long]
  roads:
    columns: [catr, circ, nbv, vosp, prof, plan, surf, infra, situ, vma]
  vehicles:
    many: true
    columns: [catv, obs, obsm, choc, manv]
  people:
    many: true
    columns: [grav, catu, sexe, an_nais]
names:
  mois: month
  lum: light
  agg: area
  int: junction
  atm: weather
  col: kind of collision
  dep: department
  catr: class of road
  circ: traffic flow
  nbv: lanes
  vosp: reserved lane
  prof: slope
  plan: bend
  surf: surface
  infra: structure
  situ: position
  vma: speed limit
  catv: vehicle
  obs: fixed object hit
  obsm: moving object hit
  choc: first impact
  manv: manoeuvre
  catu: road user
  sexe: sex
  an_nais: year of birth
codes:
  lum: {1: daylight, 2: dusk or dawn, 3: night without street lights, 4: night with street lights off,
    5: night with street lights on}
  agg: {1: outside town, 2: in town}
  int: {0: not stated, 1: none, 2: crossroads, 3: T, 4: Y, 5: over four arms, 6: roundabout, 7: square,
    8: level crossing, 9: other}
  atm: {1: normal, 2: light rain, 3: heavy rain, 4: snow or hail, 5: fog or smoke, 6: strong wind,
    7: dazzling sun, 8: overcast, 9: other}
  col: {1: head-on, 2: rear-end, 3: side, 4: chain, 5: multiple, 6: other, 7: no collision}
  dep: {}
  catr: {1: motorway, 2: national road, 3: departmental road, 4: municipal road, 5: private road,
    6: car park, 7: metropolitan road, 9: other}
  circ: {0: not stated, 1: one-way, 2: two-way, 3: divided, 4: reversible lanes}
  vosp: {0: none, 1: cycle track, 2: cycle lane, 3: other}
  prof: {0: not stated, 1: flat, 2: slope, 3: top of a hill, 4: foot of a hill}
  plan: {0: not stated, 1: straight, 2: left, 3: right, 4: S-bend}
  surf: {0: not stated, 1: normal, 2: wet, 3: puddles, 4: flooded, 5: snow, 6: mud, 7: ice, 8: oil, 9: other}
  infra: {0: none, 1: tunnel, 2: bridge, 3: slip road, 4: railway, 5: engineered junction,
    6: pedestrian zone, 7: toll, 8: roadworks, 9: other}
  situ: {0: not stated, 1: carriageway, 2: hard shoulder, 3: verge, 4: pavement, 5: cycle track,
    6: other special lane, 8: other}
  catv: {0: other, 1: bicycle, 2: moped, 3: microcar, 7: car, 10: van, 13: light lorry, 14: heavy lorry,
    15: lorry with trailer, 16: heavy lorry, 17: articulated lorry, 20: special vehicle, 21: farm tractor,
    30: moped, 31: light motorcycle, 32: light scooter, 33: heavy motorcycle, 34: heavy scooter, 35: quad,
    36: quad, 37: bus, 38: coach, 39: train, 40: tram, 41: three-wheeler, 42: three-wheeler,
    43: three-wheeler, 50: e-scooter, 60: kick scooter or skates, 80: bicycle, 99: other}
  obs: {0: none, 1: parked vehicle, 2: tree, 3: metal barrier, 4: concrete barrier, 5: other barrier,
    6: wall or pier, 7: signpost, 8: pole, 9: street furniture, 10: parapet, 11: island or bollard, 12: kerb,
    13: ditch or bank, 14: other on the road, 15: other beside the road, 16: none but left the road,
    17: culvert}
  obsm: {0: none, 1: pedestrian, 2: vehicle, 4: rail vehicle, 5: domestic animal, 6: wild animal, 9: other}
  choc: {0: none, 1: front, 2: front right, 3: front left, 4: rear, 5: rear right, 6: rear left,
    7: right side, 8: left side, 9: several or rollover}
  manv: {0: not stated, 1: going ahead, 2: following in lane, 3: between lanes, 4: reversing, 5: wrong way,
    6: crossing the median, 7: in a bus lane, 8: in a bus lane, 9: merging, 10: U-turn, 11: changing lane,
    12: changing lane, 13: drifting left, 14: drifting right, 15: turning left, 16: turning right,
    17: overtaking on the left, 18: overtaking on the right, 19: crossing the road, 20: parking, 21: swerving,
    22: opening a door, 23: stopped, 24: parked, 25: on the pavement, 26: other}
  catu: {1: driver, 2: passenger, 3: pedestrian, 4: pedestrian}
  sexe: {1: male, 2: female}
