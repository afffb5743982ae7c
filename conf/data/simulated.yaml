# Built in and seeded; needs no download.
kind: ??? # each task's protocol names its simulator
seed: 0
ordinary: null # for the tasks on driving: a folder of logs without events
