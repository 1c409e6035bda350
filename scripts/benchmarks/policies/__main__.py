"""Compares the policies with each other and with optima that know more than they do.

    python scripts/benchmarks/policies DATA [replay] [replay_graphs] [small] [workflows] [scale]

DATA holds runtimes/*sv and workflows/*.json; docs/internals/measurements.md gives their sources.
"""

import argparse
from pathlib import Path

from large_graphs import scale, workflows
from records import RECORDS
from replays import CASES, replay, replay_graphs
from small_graphs import small

from paceline.dsl.pipeline import DEFAULT_RISK

POLICIES = ("best", "mixed", "simple", "safe")


def main() -> None:
    parts = {part.__name__: part for part in (replay, replay_graphs, small, workflows, scale)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"{', '.join(parts)}; default: all")
    parser.add_argument("--policies", nargs="+", default=POLICIES, choices=POLICIES)
    parser.add_argument("--trials", type=int)
    parser.add_argument("--seed", type=int, default=0)
    replays = parser.add_argument_group("the replays")
    replays.add_argument("--cases", nargs="+", default=list(CASES)[:3], choices=CASES)
    replays.add_argument("--records", default="c3o", choices=RECORDS)
    replays.add_argument("--noise", type=float, help="log-normal noise on every run, in place of the cases")
    replays.add_argument("--progress", default="both", choices=("without", "with", "both"))
    replays.add_argument("--no-kills", action="store_true", help="make no application interruptible")
    replays.add_argument("--risk", type=float, default=DEFAULT_RISK)
    replays.add_argument("--margin", type=float, help="default: Paceline's")
    scaling = parser.add_argument_group("scale")
    scaling.add_argument("--sizes", type=int, nargs="+", default=[100, 1000])
    scaling.add_argument("--slots", type=int, default=8)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(parts):
        parser.error(f"no such part: {', '.join(sorted(unknown))}")
    for name in options.parts or parts:
        parts[name](options)


if __name__ == "__main__":
    main()
