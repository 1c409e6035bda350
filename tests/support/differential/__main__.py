"""One piece of the wide comparison: PYTHONPATH=tests/support python -m differential STEP FOLDER"""

import argparse
import math
import re
from pathlib import Path

from differential import batches, wheel_cases

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("step", choices=["spark-submit", "paceline", "report"])
parser.add_argument("folder", type=Path, help="keeps the outcomes; remove a case's folder to run it again")
parser.add_argument("--seconds", type=float, default=math.inf, help="about how long to go on")
parser.add_argument("--only", default="", help="a regular expression for the names of cases")
parser.add_argument("--separately", action="store_true", help="give each case a spark-submit JVM of its own")
options = parser.parse_args()
folder = options.folder.resolve()
cases = [
    each for each in wheel_cases.doctests() + wheel_cases.examples() if re.search(options.only, each.name)
]

if options.step == "report":
    from differential import report

    raise SystemExit(0 if report.print_report(folder, cases) else 1)
if options.step == "spark-submit":
    batches.submit_missing(folder, cases, options.seconds, options.separately)
else:
    batches.run_missing(folder, cases, options.seconds)
print(f"{len(batches.missing(folder, options.step, cases))} of {len(cases)} cases are left.")
