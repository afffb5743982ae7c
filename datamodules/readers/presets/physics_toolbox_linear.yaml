name: Physics Toolbox, without gravity
headers: [time, ax, [aT, atotal]]
columns: {time: time, acc_x: ax, acc_y: ay, acc_z: az, gyro_x: wx, gyro_y: wy, gyro_z: wz}
units: {acc: m/s2, gyro: rad/s}
shared_times: true
