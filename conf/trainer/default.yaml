# A GPU if there is one. Add other arguments of Lightning's Trainer as +trainer.NAME=VALUE.
accelerator: auto
devices: 1 # on each node; or a list of GPUs. Several share each batch, through DDP
num_nodes: 1
strategy: auto # or ddp: the same
max_epochs: 6
precision: auto # bf16-mixed where the hardware gains from it, else 32-true
