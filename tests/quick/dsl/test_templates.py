from datetime import date

import pytest
from pipeline_files import faults_of, one, only_application, only_fault

from paceline import PipelineError, load
from paceline.dsl.invocation import Invocation, fill
from paceline.dsl.secrets import looks_secret, redact, require_environment, secret_values

PARAMETERS = {"day": "2026-03-01", "compact": "20260301", "trap": "{o1} {day}", "last-7d": "w", "n": 3}


def filled(document, level=1, environ=None):
    pipeline = load(document, today=date(2026, 1, 31))
    return fill(pipeline, pipeline.applications[0], level, ["IN"], ["OUT {day}"], environ or {})


@pytest.mark.parametrize(
    ("template", "text"),
    [
        ("--in={i1},{o1}", "--in=IN,OUT {day}"),
        ("{today+1d}", "2026-02-01"),
        ("{day-1d:%Y%m%d}", "20260228"),
        ("{day:year=%Y/%m}", "year=2026/03"),
        ("{day+2w}", "2026-03-15"),
        ("{day-6h}", "2026-02-28T18:00:00"),
        ("{compact-1d}", "20260228"),
        ("{last-7d}", "w"),
        ("{trap}", "{o1} {day}"),
        ('{"n": {n}, "x": {}}', '{"n": 3, "x": {}}'),
        (r"\d{2,3}\p{Alpha} {n: 1} {other}", r"\d{2,3}\p{Alpha} {n: 1} {other}"),
    ],
)
def test_filling(template, text):
    assert filled(one(args=[template, "{o1}"], top={"parameters": PARAMETERS})).args[0] == text


def test_every_place_that_takes_a_template(project):
    (project / "job.ini").write_bytes(b"out={o1}\r\nexact={quality.exact}")
    document = one(
        levels=[{"n": 1, "exact": False}, {"n": 9, "exact": True}],
        args=["{i1}"],
        env={"N": "{quality.n}", "KEY": {"from-env": "OUTER"}},
        conf={"spark.myapp.day": "{today}"},
        files=[{"path": "job.ini", "render": True}, "in.csv"],
        before_attempt=["wipe", "{o1}"],
    )
    assert filled(document, 2, {"OUTER": "{i1}"}) == Invocation(
        args=("IN",),
        env={"N": "9", "KEY": "{i1}"},
        conf={"spark.myapp.day": "2026-01-31"},
        rendered={str(project / "job.ini"): "out=OUT {day}\r\nexact=true"},
        before_attempt=("wipe", "OUT {day}"),
    )


def test_parameters_fill_ports(project):
    document = one({"o": ["out/{day-1d}"]}, top={"parameters": {"day": None}})
    application = only_application(document, parameters={"day": date(2026, 1, 1)})
    assert application.outputs[0].location == f"{project}/out/2025-12-31"
    assert "is required: give it with --set day=VALUE" in only_fault(document)


@pytest.mark.parametrize(
    ("port", "cause"),
    [
        ("{dya}", 'unknown parameter {dya}; did you mean "day"?'),
        ("{quality}", "cannot be used here"),
        ("{n-1d}", "needs an ISO date"),
        ("{day-1m}", "hours, days or weeks"),
        ("{day+999999999w}", "out of range"),
    ],
)
def test_a_bad_template_in_a_port(port, cause):
    assert cause in only_fault(one({"o": [port]}, top={"parameters": PARAMETERS}))


def test_bad_parameters():
    assert 'did you mean "day"?' in only_fault(one(top={"parameters": PARAMETERS}), parameters={"dya": 1})
    assert "choose another name" in only_fault(one(top={"parameters": {"o1": "x"}}))
    assert "starts with a letter" in only_fault(one(top={"parameters": {"a b": "x"}}))


def test_names_that_look_secret():
    secret = ["DB_PASSWORD", "PGPASSWORD", "apiKey", "fs.s3a.access.key", "hf-token", "MYSQL_PWD", "db_pass"]
    plain = ["join_key", "max_tokens", "token_file", "PWD", "passes", "aws.credentials.provider", "author"]
    assert [name for name in secret + plain if looks_secret(name)] == secret


def test_secret_values():
    document = one(
        env={"A": {"from-env": "OUTER"}, "DB_PASSWORD": "{word}", "B": "plain"},
        top={"parameters": {"token": "t0ken", "word": "w0rd"}, "spark": {"conf": {"x.secret.key": "k3y!"}}},
    )
    assert secret_values(load(document), {"OUTER": "0uter"}) == {"0uter", "t0ken", "w0rd", "k3y!"}


def test_redaction():
    assert redact(r"abcdef abcd 'a\\b.c' 1", {"abcd", "abcdef", "a\\b.c", "1", ""}) == (
        "[redacted] [redacted] '[redacted]' 1"
    )


def test_faults_hold_no_secret():
    document = one(
        {"i": ["{token}/x", "#{token}"]},
        args=["{o1}", "{token-1d}"],
        env={"PASSWORD": ["hunter22"]},
        top={"parameters": {"token": None}},
    )
    faults = faults_of(document, parameters={"token": "hunter22", "tokne": "hunter22"})
    assert len(faults) == 5
    assert "hunter22" not in "".join(faults)


def test_every_unset_variable_is_named():
    pipeline = load(one(env={name: {"from-env": f"OUTER_{name}"} for name in "ABC"}))
    with pytest.raises(PipelineError) as caught:
        require_environment(pipeline, {"OUTER_B": ""})
    assert [fault.message.split()[3] for fault in caught.value.faults] == ["OUTER_A", "OUTER_C"]
