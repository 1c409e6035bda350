"""Pass rank along the links, round after round."""

from operator import add

from paceline import app

DAMPING = 0.85

links, ranks = app.read(1), app.read(2)
for _ in app.rounds(floor=3, ceiling=30):
    shares = links.join(ranks).values().flatMap(lambda page: [(to, page[1] / len(page[0])) for to in page[0]])
    before = ranks
    ranks = shares.reduceByKey(add, 2).mapValues(lambda share: 1 - DAMPING + DAMPING * share).cache()
    # An action in each round is what lets Paceline time it.
    change = ranks.join(before).values().map(lambda pair: abs(pair[0] - pair[1])).sum()
    before.unpersist()
app.report(change=change)
app.write(1, ranks)
