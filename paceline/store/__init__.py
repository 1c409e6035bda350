"""What outlives a run: journals, timing history, published outputs and their locks."""
