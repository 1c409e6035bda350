"""The syntax of a shell script: statements, words and sums. It imports nothing else of Paceline."""
