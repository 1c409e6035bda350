"""Runs the same scripts under spark-submit and under Paceline, and compares what they print and write."""
