# A SLURM job for each trial, through submitit. Add any other of its parameters with +.
_target_: hydra_plugins.roadzoo_launcher.Collector
kind: slurm
partition: null
account: null
qos: null
constraint: null
gpus_per_node: null
gres: null
cpus_per_task: null # a task is a node's share of a trial, whatever its number of GPUs
mem_gb: null
timeout_min: 60
max_num_timeout: 10 # how often a job that runs out of time is requeued, and resumes
signal_delay_s: 120 # how long before the limit that happens
array_parallelism: 256
setup: null # shell lines to run first, such as [module load cuda]
additional_parameters: {} # more sbatch options
name: roadzoo
submitit_folder: null # for the jobs' logs; null: .submitit in output_dir
