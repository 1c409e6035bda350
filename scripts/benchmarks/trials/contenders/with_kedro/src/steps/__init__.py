"""The steps in steps.json as a Kedro project, with one Spark session."""
