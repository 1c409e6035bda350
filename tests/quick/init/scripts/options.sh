#!/usr/bin/env bash
set -eu
MODE=daily
TREES=200
DAY=""

while [[ $# -gt 0 ]]; do
  case "$1" in
    --day) DAY="$2"; shift 2 ;;
    --mode) MODE="$2"; shift 2 ;;
    --trees=*) TREES="${1#*=}"; shift ;;
    -h|--help) echo "usage: $0 [--day D] [--mode daily|full]"; exit 0 ;;
    *) echo "unknown option $1"; exit 1 ;;
  esac
done
[ -z "$DAY" ] && DAY=$(date +%F)

case $MODE in
  full)  spark-submit jobs/clean.py --all ;;
  daily) spark-submit jobs/clean.py --day "$DAY" ;;
esac
for ((fold = 1; fold <= 2; fold++)); do
  spark-submit jobs/train.py --fold $fold --num-trees "$TREES"
done
