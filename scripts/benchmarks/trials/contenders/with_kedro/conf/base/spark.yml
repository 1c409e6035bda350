# Kedro's guide to PySpark advises this for nodes that run side by side.
spark.scheduler.mode: FAIR
