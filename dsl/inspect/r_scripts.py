"""What can be told of an R script without running it."""

import os
import re
from pathlib import Path

_COMMENT = re.compile(rb"(?m)^\s*#.*")
_SOURCE = re.compile(rb"""\bsource\(\s*(?:file\s*=\s*)?["']([^"'\n\0]+)["']""")
_NO_HIVE = re.compile(rb"\benableHiveSupport\s*=\s*F")
_NEEDS_HIVE = re.compile(
    rb"\benableHiveSupport\s*=\s*T|\b(?:saveAsTable|insertInto|create(?:External)?Table|tableExists"
    rb"|tableNames|listTables|listDatabases|databaseExists)\b"
    rb"|(?i:\b(?:create|show)\s+(?:or\s+replace\s+)?(?:external\s+)?(?:table|database|schema|view)s?\b)"
)


def sourced_files(path: str, cwd: str) -> list[str]:
    """The script, and the files that it sources by a name that is written out, transitively."""
    found, waiting = set(), [path]
    while waiting:
        if (file := waiting.pop()) not in found:
            found.add(file)
            named = (os.path.join(cwd, os.fsdecode(each)) for each in _SOURCE.findall(_code_of(file)))
            waiting += filter(os.path.isfile, map(os.path.normpath, named))
    return sorted(found)


def needs_hive(path: str, cwd: str) -> bool:
    """SparkR asks for Hive by default, which costs seconds and a lock. Most scripts never use it."""
    code = b"\n".join(map(_code_of, sourced_files(path, cwd)))
    return bool(_NEEDS_HIVE.search(code)) and not _NO_HIVE.search(code)


def _code_of(file: str) -> bytes:
    try:
        return _COMMENT.sub(b"", Path(file).read_bytes())
    except OSError:
        return b""  # running it will say what is wrong
