name: Physics Toolbox
headers: [time, gFx, gFy, gFz]
columns: {time: time, acc_x: gFx, acc_y: gFy, acc_z: gFz, gyro_x: wx, gyro_y: wy, gyro_z: wz}
units: {acc: g, gyro: rad/s}
shared_times: true
