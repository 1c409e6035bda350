#!/bin/bash
if [ -n "$1" ]; then
    dt=$1
else
    dt=`date -d "-1 day" +%Y%m%d`
fi
db=shop

spark-sql -S --hivevar dt=$dt -f sql/load.sql

sql="
INSERT OVERWRITE TABLE ${db}.daily PARTITION (dt='$dt')
SELECT count(*) FROM ${db}.visits WHERE dt = '$dt';
"
spark-sql -e "$sql"

spark-sql --database $db <<EOF
SELECT \`dt\`, count(*) FROM daily WHERE dt >= '$(date -d "$dt 30 days ago" +%Y%m%d)' GROUP BY 1;
EOF
