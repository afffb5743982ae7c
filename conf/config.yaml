# Every setting and its default is in this folder. Later entries of this list override earlier ones.
defaults:
  - _self_
  - task: collision_time
  - data: simulated
  - network: none # the kind of network, which the model chooses
  - classifier: none
  - model: best
  - trainer: default
  - logger: csv
  - callbacks: none
  - optional protocol: ${task}/${data} # what a task needs on one source
  - optional recipe@_global_: ${task}/${network} # what a kind of network needs on one task
  - optional recipe: ${task}/${model} # and one model
  - encoder: null # null: the model's or the recipe's own
  - stack: null
  - experiment: null
  - optional paper: ${experiment}/${model} # a paper's own sizes for one model
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output_dir: null # null: a folder inside outputs/, named after the settings
seed: 0 # moves the weights and the order of batches, not the split

split:
  fold: 0 # the test set; all: test on every fold, then fit on everything
  folds: null # null: the data's folds.csv if it has one, else 5
  file: null # a group,fold table; groups that it lacks are left out
  seed: 0
  validation_share: 0.15 # of the groups outside the test fold

cache: # decoded data and frozen features, shared between runs
  dir: null # null: .cache in a sweep's output_dir, and none for a single run
  max_gb: 10.0

features: # for a classifier
  others: [] # more models whose features join, such as [handcrafted]
  keep: null # how many of an encoder's features recursive elimination leaves; null: all
  step: 3 # how many it drops at a time; more where that would take over 40 rounds

hydra:
  run:
    dir: .
  sweep:
    dir: ${roadzoo.sweep_dir:${output_dir}}
    subdir: .
  output_subdir: null
