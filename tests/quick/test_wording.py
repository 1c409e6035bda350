"""Counts are put in words."""

import ast
import re
from pathlib import Path

import pytest

from paceline.wording import counted

ROOT = Path(__file__).parents[2]
LAZY_PLURAL = re.compile(r"[a-z]{2}\(e?s\)")


@pytest.mark.parametrize(
    ("count", "said"),
    [(0, "0 CPUs"), (1, "1 CPU"), (1.0, "1 CPU"), (0.5, "0.5 CPUs"), (10**6, "1000000 CPUs")],
)
def test_a_count_has_its_plural(count, said):
    assert counted(count, "CPU") == said


def texts(file):
    source = file.read_text()
    if file.suffix != ".py" or not LAZY_PLURAL.search(source):
        return [source]
    return [str(node.value) for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]


def test_no_message_leaves_the_plural_to_its_reader():
    folders = [ROOT / name for name in ("actors", "controller", "dsl", "paceline")]
    files = [file for folder in folders for kind in ("py", "html") for file in folder.rglob(f"*.{kind}")]
    assert len(files) > 100
    assert not [file for file in files if any(map(LAZY_PLURAL.search, texts(file)))]
