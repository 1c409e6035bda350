#!/bin/bash
START=$1
END=$2
BATCH=$(cat state/batch_id)

if hdfs dfs -test -e /landing/$START/_SUCCESS; then
  docker exec spark-master /opt/spark/bin/spark-submit /opt/apps/ingest.py --batch "$BATCH"
else
  echo "nothing has landed"
  exit 0
fi

day=$START
while [[ "$day" < "$END" ]]; do
  spark-submit jobs/clean.py --day $day > counts/$day.txt
  day=$(date -I -d "$day + 1 day")
done
