#!/bin/sh
# Three jobs, one after another.
spark-submit --master "local[*]" jobs/clean.py data/visits.csv work/clean
spark-submit --master local[2] --driver-memory 2g \
    jobs/features.py work/clean work/features/
spark-submit jobs/train.py --input work/features --output=work/model --max-iter 40 --seed 7
