#!/bin/bash
APP_HOME=$(dirname $(readlink -f $0))
JAR=$APP_HOME/target/rank-1.0.jar
export JAVA_HOME=/usr/lib/jvm/default

for step in Load Rank
do
  spark2-submit \
    --class com.example.$step \
    --master yarn --deploy-mode cluster --queue nightly \
    --num-executors 4 --executor-cores 2 --executor-memory 4G \
    --driver-java-options "-Dstep=$step -Xss4m" \
    --conf spark.dynamicAllocation.enabled=false \
    --files $APP_HOME/conf/app.conf \
    $JAR hdfs:///shop/links hdfs:///shop/${step,,} || exit $?
done
