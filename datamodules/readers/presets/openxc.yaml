name: OpenXC
headers: [timestamp, name, value]
readings: {name: name, value: value, unit: [unit, units]}
columns:
  time: timestamp
  speed: vehicle_speed
  rpm: engine_speed
  steering_angle: steering_wheel_angle
  pedal: accelerator_pedal_position
  brake: brake_pedal_status
units: {speed: km/h, rpm: rpm, steering_angle: deg, pedal: "%"}
