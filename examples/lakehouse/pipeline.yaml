# A night of a small lakehouse: a day's file goes through three Delta tables, a stream passes on the refunds,
# and a model is trained in the time that is left.
#   python make_data.py 2026-01-01 14
#   paceline backfill pipeline.yaml --over day=2026-01-01..2026-01-13
#   paceline run pipeline.yaml --set day=2026-01-14 --deadline 5m
parameters:
  day: "{today-1d}"
deadline: "{day+1d}T06:00"

spark:
  packages: [io.delta:delta-spark_2.12:3.3.2]
  conf:
    spark.sql.extensions: io.delta.sql.DeltaSparkSessionExtension
    spark.sql.catalog.spark_catalog: org.apache.spark.sql.delta.catalog.DeltaCatalog
    # The tables are small.
    spark.sql.shuffle.partitions: 1
    spark.databricks.delta.snapshotPartitions: 1

spark-applications:
  - {id: bronze, path: apps/bronze.py, args: ["{day}", "{i1}", "{o1}"]}
  - {id: silver, path: apps/silver.py, args: ["{day}", "{i1}", "{o1}"]}
  - {id: gold, path: apps/gold.py, args: ["{day-3d}", "{day}", "{i1}", "{o1}"]}
  - {id: refunds, path: apps/refunds.py}
  - {id: train, path: apps/train.py, args: ["{quality}", "{i1}", "{o1}"], levels: [2, 5, 20], optional: true}

configuration:
  - id: bronze
    i: ["data/generated/orders-{day}.csv"]
    o: [{path: out/bronze, write: update}]
  - id: silver
    i: ["#bronze.o1"]
    o: [{path: out/silver, write: update}]
  - id: gold
    i: ["#silver.o1"]
    o: [{path: out/gold, write: update}]
  - id: refunds
    i: ["#bronze.o1"]
    o: [{path: out/refunds, write: update}, {path: out/refunds-checkpoint, write: update}]
  - id: train
    i: ["#silver.o1"]
    o: [out/model]
