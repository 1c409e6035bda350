# Paceline on a few machines with SSH. Fill in the four marked values, then, from this folder:
#   ray up cluster.yaml
#   ray submit cluster.yaml run.py
# docs/guide/clusters.md has the rest.
cluster_name: paceline

provider:
  type: local
  head_ip: HEAD_ADDRESS # fill in: IP addresses, since a host often takes its own name for 127.0.1.1
  worker_ips: [WORKER_ADDRESS] # fill in, with commas between

auth:
  ssh_user: USER # fill in: one account, with the same home path on every host
  ssh_private_key: ~/.ssh/KEY # fill in: it has no passphrase, and is copied to the head to reach the workers

# `ray up` makes ~/.ray/auth_token and copies it to the hosts. Ray refuses whoever lacks it.
auth_mode: token

# On the hosts: on this machine. The checkout goes piece by piece because Ray reads all of a mounted folder
# on every `ray up`, even what it does not copy, such as .venv.
file_mounts:
  ~/paceline-cluster/pyproject.toml: pyproject.toml
  ~/paceline-cluster/setup.py: setup.py
  ~/paceline-cluster/constraints.txt: constraints.txt
  ~/paceline-cluster/README.md: README.md
  ~/paceline-cluster/paceline: paceline
  ~/paceline-cluster/actors: actors
  ~/paceline-cluster/controller: controller
  ~/paceline-cluster/dsl: dsl
  ~/paceline-cluster/compat: compat
  ~/paceline-cluster/scripts/node: scripts/node
  ~/paceline-cluster/examples/cluster: examples/cluster
  # Your own pipeline, if it is not in a shared folder:
  # ~/my-pipeline: /path/to/my-pipeline

rsync_exclude: [.git, .venv, .venv-spark4, __pycache__, .paceline]

setup_commands:
  # Packages that your scripts import go at the end of this line.
  - bash ~/paceline-cluster/scripts/node install

# `node` gives `ray start` the host's address and a few settings. Add options such as --num-cpus=8 as usual.
head_start_ray_commands:
  - ray stop --force
  # With `type: local`, Ray's default autoscaler never starts the workers.
  - RAY_enable_autoscaler_v2=0 bash ~/paceline-cluster/scripts/node
    ray start --head --port=6379 --autoscaling-config=~/ray_bootstrap_config.yaml
  # Ray sets the workers up in the background, and would not say if that failed.
  - python -P -m paceline.actors.cluster.doctor.workers

worker_start_ray_commands:
  - ray stop --force
  - bash ~/paceline-cluster/scripts/node ray start --address=$RAY_HEAD_IP:6379
