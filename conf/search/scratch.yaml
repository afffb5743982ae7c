# For a network from random weights.
training.learning_rate: {low: 0.0003, high: 0.02, log: true}
training.weight_decay: {low: 0.005, high: 0.5, log: true}
model.dropout: {low: 0.0, high: 0.5}
model.dense: [32, 64, 128]
