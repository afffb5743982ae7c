# For a pretrained backbone. None of these changes its frozen features, so trials share them.
training.learning_rate: {low: 0.0003, high: 0.01, log: true}
training.weight_decay: {low: 0.005, high: 0.5, log: true}
model.head.dropout: {low: 0.0, high: 0.6}
model.head.hidden: [64, 128, 256]
