#!/bin/bash
if [ $# -lt 1 ]; then
    echo "usage: $0 YYYY-MM-DD" >&2
    exit 2
fi
LOAD_DATE=$1
LOG_FILE=logs/load_`date +%Y%m%d_%H%M%S`.log
mkdir -p logs

$SPARK_HOME/bin/spark-submit jobs/clean.py $LOAD_DATE >> $LOG_FILE 2>&1
if [ $? -eq 0 ]
then
    echo "`date` cleaned" | tee -a $LOG_FILE
    $SPARK_HOME/bin/spark-submit jobs/features.py $LOAD_DATE 2>&1 | tee -a $LOG_FILE
    rc=${PIPESTATUS[0]}
    if [ $rc -ne 0 ]; then
        tail -50 $LOG_FILE | mail -s "features failed" data@example.com
        exit $rc
    fi
else
    echo "clean failed"
    exit 1
fi
