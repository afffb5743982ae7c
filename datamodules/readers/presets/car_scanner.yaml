name: Car Scanner
headers: [SECONDS, PID, VALUE, UNITS]
readings: {name: PID, value: VALUE, unit: UNITS}
columns:
  time: SECONDS
  # The app names its readings in the language of the phone.
  speed: [Vehicle speed, Velocidad del vehículo, Velocidade do veículo, Velocità veicolo,
    Vitesse du véhicule, Fahrzeuggeschwindigkeit, Скорость автомобиля, Speed (GPS)]
  longitudinal_acceleration: Vehicle acceleration
  rpm: [Engine RPM, Revoluciones del motor]
  throttle: Throttle position
  pedal: Absolute pedal position D
