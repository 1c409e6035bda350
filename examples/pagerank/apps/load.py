"""Read `page target` lines into each page's links, and give every page the same rank."""

import sys

from pyspark import SparkContext

from paceline import app

lines = SparkContext().textFile(sys.argv[1])
links = lines.map(str.split).map(tuple).groupByKey(2).mapValues(list)
app.write(1, links)
app.write(2, links.mapValues(lambda _: 1.0))
