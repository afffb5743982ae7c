# Built in and seeded; needs no download.
kind: ??? # each task's protocol names its simulator
seed: 0
