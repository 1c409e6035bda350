#!/bin/bash
set -e
source conf/site.env
export AWS_SECRET_ACCESS_KEY=wJalrEXAMPLEsecret
DB_PASSWORD='hunter2!pass'

rm -rf work/export/*
spark-submit --packages org.postgresql:postgresql:42.7.3 \
  --conf spark.hadoop.fs.s3a.secret.key=s3EXAMPLEsecret \
  jobs/clean.py --url "jdbc:postgresql://$DB_HOST/shop?user=etl&password=urlEXAMPLEsecret" \
  --db-password "$DB_PASSWORD" --output work/export
cat work/export/part-* | gzip > work/export.csv.gz
[ -f work/old.csv.gz ] && rm work/old.csv.gz
PGPASSWORD=pgEXAMPLEsecret psql -h "$DB_HOST" -c "refresh materialized view totals"
