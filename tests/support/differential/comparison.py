"""Finds where two records of a case differ: in the outcome, in what was printed, or in what was written."""

import difflib
import gzip
import json
import re
from dataclasses import dataclass

from pyarrow import orc, parquet

# What differs between any two runs, under spark-submit too.
_INCIDENTAL = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "UUID",
    r"(?<=[A-Za-z\d])_[0-9a-f]{12}(?![0-9a-f])": "_UID",
    r"\b0x[0-9a-f]{6,}|(?<=\w@)[0-9a-f]{5,8}\b": "ADDRESS",
    r"(?m)^Time: [\d: -]+$": "Time: NOW",
    r"/tmp[a-z0-9_]{8}\b": "/TEMPORARY",
    r"(?<=\w)#\d+|(?<=Lambda\$)\d+|(?<=plan_id=)\d+|(?<=RDD\[)\d+|\bo\d+(?=\.\w)": "#ID",
}
_BOOKKEEPING = re.compile(r"__pycache__|\.crc$|/doctests.json$|/\.paceline[^/]*/")
# spark-submit leaves log4j's lines on standard error, and a Paceline log has them among the script's own.
_JVM_NOISE = re.compile(
    r"^(\d\d/\d\d/\d\d [\d:]{8} (INFO|WARN|ERROR) .*|\tat .*|\t\.\.\. \d+ more)\n", re.MULTILINE
)
_FRACTION = re.compile(r"\d+\.\d{9,}(?:[eE]-?\d+)?")


@dataclass(frozen=True)
class Difference:
    case: str
    where: str
    submitted: str
    paceline: str

    def __str__(self):
        return f"{self.case}, {self.where}\n  spark-submit: {self.submitted}\n  paceline:     {self.paceline}"


def differences(submitted, paceline):
    expected, got = observe(submitted), observe(paceline)
    for where in {**expected, **got}:
        ours, theirs = expected.get(where, ["(absent)"]), got.get(where, ["(absent)"])
        matcher = difflib.SequenceMatcher(None, ours, theirs, autojunk=False)
        for change, start, end, other_start, other_end in matcher.get_opcodes() if ours != theirs else ():
            if change != "equal":
                texts = "\n".join(ours[start:end]), "\n".join(theirs[other_start:other_end])
                yield Difference(submitted.case.name, where, *texts)


def observe(record):
    """Lines of text, by where they were seen."""
    outcome = record.outcome
    seen = {"outcome": "succeeded" if outcome["succeeded"] else "failed", "printed": outcome["printed"]}
    for name, statement in statements(record).items():
        seen[f"{name} {statement['source']}".strip()] = f"passed: {statement['passed']}\n{statement['got']}"
    for path in sorted(record.work.rglob("*")):
        if path.is_file() and not _BOOKKEEPING.search(str(path)):
            name = f"file {_steady(str(path.relative_to(record.work)), record)}"
            seen[name] = "\n".join(sorted([*seen.get(name, "").splitlines(), *_contents(path).splitlines()]))
    return {where: _steady(text, record).splitlines() for where, text in seen.items()}


def statements(record):
    path = record.work / "doctests.json"
    return json.loads(path.read_text()) if path.exists() else {}


def _contents(path):
    if path.suffix in (".parquet", ".orc"):
        table = (parquet.ParquetFile if path.suffix == ".parquet" else orc.ORCFile)(path).read()
        return "\n".join([table.schema.to_string(show_schema_metadata=False), *map(str, table.to_pylist())])
    data = path.read_bytes()
    return (gzip.decompress(data) if path.suffix == ".gz" else data).decode(errors="backslashreplace")


def _steady(text, record):
    text = _JVM_NOISE.sub("", text).replace(str(record.work), "WORK")
    for pattern, name in _INCIDENTAL.items():
        text = re.sub(pattern, name, text)
    # Sums depend, in their last digits, on the order in which tasks end.
    return _FRACTION.sub(lambda number: f"{float(number[0]):.8g}", text)
