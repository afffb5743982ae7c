# Which models serve which tasks. Any pair that is not ruled out here works.
models: # these serve only the tasks named
  neighbours: [impact]
  templates: [impact]
tasks: {} # these are served only by the models named
