"""Keep the five pages of the highest rank."""

import sys

from paceline import app

ranks = app.read(1)
best = ranks.top(5, key=lambda page: page[1])
ranks.context.parallelize([f"{page} {rank:.3f}" for page, rank in best], 1).saveAsTextFile(sys.argv[2])
