# What `ray submit cluster.yaml run.py` runs. It reads and writes no file, so it needs no shared folder.
deadline: 3m
spark-applications:
  - id: pi
    path: pi.py
    levels: [5, 10, 20] # seconds of sampling on every core
    average: [10, 15, 25]
    worst: [25, 35, 55]
configuration:
  - id: pi
