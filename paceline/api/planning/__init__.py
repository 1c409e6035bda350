"""What a coming run would do: `plan`, `simulate`, and the workload that they share with a real run."""
