# A GPU if there is one. Add other arguments of Lightning's Trainer as +trainer.NAME=VALUE.
accelerator: auto
devices: 1
max_epochs: 6
precision: auto # bf16-mixed where the hardware gains from it, else 32-true
