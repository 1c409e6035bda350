"""Makes one pipeline of many days of another, so that one run, one controller and one Spark serve them all.

A "day" is one value of the parameter that the backfill goes over, whatever that holds. This package may
import the rest of `dsl`, which knows it only through `Application.day` and `Pipeline.backfill`.
"""
