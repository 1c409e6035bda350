"""What the `paceline` package and the command both call."""
