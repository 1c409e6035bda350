"""`{name:sql}`. What Spark makes of it is in the cluster tier."""

import os

import pytest
from pipeline_files import one, only_fault

from paceline import load
from paceline.dsl.secrets import redact, secret_values
from paceline.dsl.sql import literal, with_escapes
from paceline.dsl.templates import expand


@pytest.mark.parametrize(
    ("template", "value", "text"),
    [
        ("{x:sql}", "Zürich; $5", "'Zürich; $5'"),
        ("{x:sql}", "", "''"),
        ("{x:sql}", "a'", "CAST(x'6127' AS string)"),
        ("DATE {x-1mo:sql}", "2026-03-31", "DATE '2026-02-28'"),
        ("{x+1d:%Y%m%d %H:%M:sql}", "2026-03-31", "'20260401 00:00'"),
        ("{other:sql}", "", "{other:sql}"),
    ],
)
def test_filling(template, value, text):
    assert expand(template, {"x": value}) == text


def test_only_code_is_respelled():
    quoted = literal("O'Hara\n${a}\\")
    rest = f' "{quoted}" -- {quoted}'
    assert with_escapes(quoted + rest) == r"'O\u0027Hara\u000a\u0024{a}\u005c'" + rest


def sql_file(project, text, value="x"):
    (project / "q.sql").write_text(text)
    return one(path="q.sql", top={"parameters": {"name": value}})


@pytest.mark.parametrize("text", ["'{name:sql}'", "'%{name:sql}%'", '"{name:sql}"'])
def test_it_cannot_be_quoted_again(project, text):
    assert "brings its own quotes" in only_fault(sql_file(project, f"SELECT {text}"))


def test_quotes_around_it_are_told_from_quotes_beside_it(project):
    assert load(sql_file(project, "-- it's\nSELECT 'a',{name:sql},'b'")).warnings == ()
    assert "its own quotes" in only_fault(one(args=["{o1}", "d = '{today:sql}'"]))


def test_a_value_that_breaks_out_of_plain_quotes_draws_a_warning(project):
    assert load(sql_file(project, "SELECT '{name}'")).warnings == ()
    (warning,) = load(sql_file(project, "SELECT '{name}'", "x' union all select 'y")).warnings
    assert "write {name:sql}" in warning


def test_a_quoted_secret_is_masked():
    secrets = secret_values(load(one(top={"parameters": {"password": "it's mine"}})), os.environ)
    quoted = literal("it's mine")
    assert redact(f"{quoted} {with_escapes(quoted)}", secrets) == "CAST(x'[redacted]' AS string) '[redacted]'"
