#!/bin/bash
SUBMIT="spark-submit --conf spark.sql.session.timeZone=UTC"
REGIONS=(eu us apac)
pids=()

$SUBMIT jobs/clean.py --out work/clean &&
  touch work/cleaned
for region in "${REGIONS[@]}"; do
  nohup $SUBMIT jobs/features.py --in work/clean --region "${region^^}" --out "work/by_region/$region" > "$region.log" 2>&1 &
  pids+=($!)
done
for pid in "${pids[@]}"; do
  wait "$pid" || exit 1
done
$SUBMIT jobs/train.py --epochs 12
