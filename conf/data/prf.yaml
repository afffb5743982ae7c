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
