"""A user's own module, which the corpus calls."""

import re

RATE = 1.19
STOP_WORDS = frozenset(["the", "a", "of"])
WORD = re.compile(r"[^\W\d]+")


def gross(net, digits=2):
    return round(net * RATE, digits)


def words(text):
    return [each for each in WORD.findall(text.lower()) if each not in STOP_WORDS]
