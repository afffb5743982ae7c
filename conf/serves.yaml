# Which models serve which tasks. Any pair that is not ruled out here works.
models: # these serve only the tasks named
  neighbours: [impact, classification]
  spectra: [modes, vru]
  templates: [impact]
  bagging: [lethality]
  logistic: [lethality]
  naive_bayes: [lethality]
  vote: [lethality]
tasks: # these are served only by the models named
  lethality: [bagging, baseline, best, boosting, finetune, forest, logistic, mlp, naive_bayes, svm, vote]
