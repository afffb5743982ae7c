# The Brazilian federal highway police's datatran files: one, or a folder with several years.
defaults:
  - accidents
  - _self_
kind: prf
columns:
  outcome: mortos
  date: data_inversa
  time: horario
  latitude: latitude
  longitude: longitude
  type: tipo_acidente
  road: tipo_pista
  people: pessoas
  vehicles: veiculos
# What is known on arrival at the scene.
inputs: [uf, br, km, municipio, fase_dia, sentido_via, condicao_metereologica, tracado_via, uso_solo]
categories: [br]
date_order: day_first
route: [uf, br] # the kilometres start again in each state
km: km
codes: # as the years until 2020 spell them
  tipo_acidente:
    colisão com objeto estático: colisão com objeto
    colisão com objeto em movimento: colisão com objeto
    danos eventuais: eventos atípicos
names:
  tipo_acidente: kind of accident
  tipo_pista: carriageway
  pessoas: people
  veiculos: vehicles
  uf: state
  br: highway
  municipio: municipality
  fase_dia: light
  sentido_via: direction
  condicao_metereologica: weather
  tracado_via: road layout
  uso_solo: built-up area
