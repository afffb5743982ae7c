about: The risk that an accident on Brazil's federal highways was fatal, with reasons and hot spots.
input: The `datatran` or `acidentes` files of the Polícia Rodoviária Federal, from 2017 on.
overrides:
  - task=lethality
  - data=prf
  - data.path=${oc.env:ROADZOO_DATA}/accidents/datatran2025.zip
  - sampler.exclude=[month,day] # half a year says nothing of the other half
data: >
  The 34,705 accidents of January to June 2025 in the open data of Brazil's Polícia Rodoviária Federal, as the police
  recorded them. An accident is fatal if `mortos` is above 0, as 7.2% are. The inputs are what is known on arrival.
licences: >
  The police publish the file as open data. The file itself states no licence.
not_for: |
  - Other countries, and Brazil's state and municipal roads. It refuses their tables: train a model on them.
  - Years before 2017, which have no coordinates. It was not tested on any other year than 2025, and the police's
    way of counting people and vehicles may differ between years.
  - Deciding on rescue, blame or insurance for one accident.
  - Saying what a measure would change. Its factors are associations, and it knows nothing of traffic volumes.
sample: |
  id;data_inversa;horario;uf;br;km;municipio;tipo_acidente;fase_dia;sentido_via;condicao_metereologica;tipo_pista;tracado_via;uso_solo;pessoas;veiculos;latitude;longitude
  1;2031-08-03;23:10:00;BA;116;700,5;JEQUIE;Colisão frontal;Plena Noite;Crescente;Chuva;Simples;Curva;Não;4;2;-14,1;-40,2
  2;2031-08-05;08:30:00;SC;101;205;SAO JOSE;Colisão traseira;Pleno dia;Decrescente;Sol;Dupla;Reta;Sim;2;2;-27,6;-48,6
