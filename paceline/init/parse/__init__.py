"""The syntax of a shell script: statements and words. It imports nothing else of Paceline."""
