#!/usr/bin/env bash
set -euo pipefail

HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
cd "$HERE"
DAY="${1:-$(date -d yesterday +%F)}"
WEEK_AGO=$(date -d "$DAY - 7 days" +%Y-%m-%d)
LAKE=${LAKE:-lake}
ZONE=north
export REGION=eu

COMMON=(
  --deploy-mode client   # the driver's log is wanted here
  --executor-memory 1g
  --conf "spark.sql.shuffle.partitions=${PARTITIONS:-8}"
)

echo "Night of $DAY"
spark-submit "${COMMON[@]}" jobs/clean.py --input data/visits.csv --output $LAKE/$ZONE/$DAY/clean
spark-submit "${COMMON[@]}" --py-files jobs/helpers.py jobs/features.py \
  --input "$LAKE/$ZONE/$DAY/clean" --since "$WEEK_AGO" --stamp "${DAY//-/}" --year "${DAY:0:4}" \
  --output "$LAKE/features/dt=$DAY"
