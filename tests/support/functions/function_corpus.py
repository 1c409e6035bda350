"""Functions that must give the same in CPython and in the JVM, with seeded values of each supported type."""

import base64
import bisect
import datetime
import hashlib
import heapq
import itertools
import json
import math
import random
import re
import string
from collections import Counter, defaultdict
from functools import reduce
from operator import add, itemgetter

import function_helpers
from function_helpers import gross
from pyspark import Row

COLUMNS = {
    "flag": "boolean",
    "tiny": "tinyint",
    "short": "smallint",
    "count": "int",
    "big": "bigint",
    "single": "float",
    "real": "double",
    "text": "string",
    "word": "string",
    "digits": "string",
    "day": "date",
    "numbers": "array<bigint>",
    "scores": "map<string,double>",
    "person": "struct<name:string,born:date,tags:array<string>>",
    "nothing": "void",
}
LETTERS = "abcXYZ  ,.-'_09\té\u00dfİ\u0131ǅΣςжЖ中文ﬁ\u00a0\u2003\u0301"
NUMBERS = ["12", " 7 ", "-0", "+3", "1.5", "1e3", ".5", "5.", "", "x", "1 2", "--1", "1e", "1e400", "007"]
UNUSUAL_TEXTS = [
    "a\x1cb\x1f",
    "😀 ok \U0001f1e9",
    "\U0001fae8",
    "\ufffd",
    "\u10fc",
    "\U000e0001",
    "a\x85b\x00",
]
UNUSUAL_NUMBERS = [
    "1_000",
    "\uff11\uff12",
    "0x1p3",
    "1d",
    "nan",
    "-inf",
    "\u00a01",
    "1f",
    "\n2\n",
    "Infinity",
]
TABLE = {"a": 1, "b": [2, 3], "é": None}
VOWELS = set("aeiou")
CUTS = [-100.0, -1.5, 0, 2.5, 1000]
EMAIL = re.compile(r"(\w+)[.-](?P<rest>\w*)", re.IGNORECASE)


def draw(seed, unusual=False):
    """A row. Unusual ones have values at which the JVM must hand over, or take care."""
    rng = random.Random(seed)

    def real():
        if unusual:
            return rng.choice([math.nan, math.inf, -math.inf, -0.0, 5e-324, 1.7e308, 1e22, 2.0**63])
        return rng.choice(
            [rng.uniform(-9, 9), rng.gauss(0, 1e6), rng.randint(-999, 999) / 8, rng.random() / 1e7]
        )

    def integer(bits):
        edges = [-(2 ** (bits - 1)), 2 ** (bits - 1) - 1, 0, -1]
        return rng.choice([rng.choice(edges), rng.randint(-99, 99), rng.randint(*edges[:2])])

    def text():
        return rng.choice(UNUSUAL_TEXTS) if unusual else "".join(rng.choices(LETTERS, k=rng.randint(0, 14)))

    def day():
        return datetime.date.fromordinal(rng.randint(400 if unusual else 600_000, 900_000))

    values = [
        rng.random() < 0.5,
        *map(integer, (8, 16, 32, 64)),
        rng.uniform(-1e4, 1e4),
        real(),
        text(),
        "".join(rng.choices(string.ascii_letters + " '1", k=rng.randint(0, 12))),
        rng.choice(UNUSUAL_NUMBERS if unusual else NUMBERS),
        day(),
        [integer(64) for _ in range(rng.randint(0, 6))],
        {text(): real() for _ in range(rng.randint(0, 5))},
        (text(), day(), [text(), None]),
    ]
    return (*(None if rng.random() < 0.1 else each for each in values), None)


def collatz(n):
    n, steps = abs(n) + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps


def fibonacci(n, first=0, *, second=1):
    return first if n <= 0 else fibonacci(n - 1, second, second=first + second)


def parsed(text: str) -> list:
    found: list = []
    for convert in (int, float):
        try:
            found.append(convert(text))
        except ValueError:
            found.append(None)
    return found


def ratio(a, b):
    try:
        return a / (b % 3)
    except:  # noqa: E722
        return -1.0


def distinct(values):
    seen, kept = set(), []
    for each in values:
        if each % 5 not in seen:
            seen.add(each % 5)
            kept.append(each)
    return kept


def grouped(text):
    groups = defaultdict(list)
    for at, letter in enumerate(text):
        groups[letter.isalpha()].append(at)
    return sorted(groups.items())


def with_imports(x):
    import math as m
    from operator import mul

    x **= 2
    return mul(m.sqrt(x), m.pi)


def running(values):
    def totals():
        total = 0
        for each in values:
            total += each
            yield total

    return list(totals())


def scaled_by(factor):
    return lambda x: x * factor


def exact(value):
    """Some numbers would hand over if they were printed."""
    if isinstance(value, (list, tuple)) and any(isinstance(each, (int, float)) for each in value):
        return isinstance(value, list), [exact(each) for each in value]
    if isinstance(value, bool) or not isinstance(value, (int, float)):
        return value
    return value.hex() if isinstance(value, float) else hex(value)


def shown(function):
    """Its result as text, which loses nothing. A null gives a null."""
    return lambda *values: None if None in values else repr(exact(function(*values)))


def unless_null(function):
    return lambda value: None if value is None else function(value)


# Each is given its columns, and shown.
SHOWN = {
    "integers": ("big count", lambda a, b: (a + b, a - b, a * b, -a, abs(a), a // (b or 1), a % (b or 7))),
    "bits": ("big tiny", lambda a, b: (a & b, a | b, a ^ b, ~a, a << b % 70, a >> b % 70, a.bit_length())),
    "big integers": (
        "big",
        lambda a: (a**5, a**5 // 7**20, pow(a, 65537, 10**9 + 7), float(a**3)),
    ),
    "true division": ("big count", lambda a, b: (a % 2**52 / (b or 1), divmod(a, b or -3), round(a, -2))),
    "bases": ("big", lambda a: (hex(a), bin(a), oct(a), int(hex(a), 16), f"{a:,} {a:08x} {a:>+24d}")),
    "floats": ("real single", lambda x, y: (x + y, x * y, x / y, x // y, x % y, divmod(x, -y), -x, x < y)),
    "mixed": ("real big", lambda x, n: (x + n, x == n, x < n, max(x, n), min(n, x), n == float(n))),
    "rounding": ("real", lambda x: [round(x, n) for n in (-2, 0, 1, 2, 5, 12)]),
    "whole": (
        "single",
        lambda x: (round(x), int(x), math.floor(x), math.ceil(x), math.trunc(x), x.is_integer()),
    ),
    "float text": ("real", lambda x: f"{x} {x:.2f} {x:e} {x:10.3g} {x:,.1f} {x:.0%} {x!r:>30}"),
    "percent": ("single short text", lambda x, n, s: "%.3f %5d %s %r %g %x" % (x, n, s, s, x, n)),  # noqa: UP031
    "format": ("word real", lambda s, x: f"{s:<8}|{s:^15}|{x:.4f}|{[x]}"),
    "powers": ("single tiny", lambda x, n: (x**2, x**3, abs(x) ** 0.5, 1.01**n, math.pow(abs(x), 1.7), 2**n)),
    "trigonometry": (
        "single",
        lambda x: (math.sin(x), math.cos(x), math.tan(x), math.atan2(x, 3), math.atan(x)),
    ),
    "arcs": ("single", lambda x: (math.asin(x / 1e4), math.acos(x / 1e4), math.radians(x), math.degrees(x))),
    "growth": (
        "single",
        lambda x: [f(x / 99) for f in (math.exp, math.expm1, math.sinh, math.cosh, math.tanh)],
    ),
    "logarithms": ("single", lambda x: [f(abs(x)) for f in (math.log, math.log2, math.log10, math.log1p)]),
    "log base": ("count", lambda n: (math.log(abs(n) + 1, 3), math.sqrt(abs(n)), math.isqrt(abs(n)))),
    "kinds of float": ("real", lambda x: (math.isnan(x), math.isinf(x), math.isfinite(x), math.fabs(x))),
    "counting": ("tiny", lambda n: (math.gcd(n, 360), math.factorial(n % 30), math.comb(40, n % 40))),
    "sign": ("real", lambda x: (math.copysign(2, x), x in [x], x in (0, 1.5), {x: 1}.get(x))),
    "booleans": ("flag tiny", lambda b, n: (b + n, b and n, not b, b is True, isinstance(b, int), str(b))),
    "case": ("text", lambda s: (s.upper(), s.lower(), s.casefold(), s.capitalize())),
    "title": ("word", lambda s: (s.title(), s.swapcase(), s.istitle(), s.encode().decode())),
    "classes": (
        "text",
        lambda s: [(c.isalpha(), c.isdigit(), c.isspace(), c.islower(), c.isupper()) for c in s],
    ),
    "splitting": (
        "text",
        lambda s: (s.split(), s.split(" ", 1), s.rsplit(",", 1), s.partition("."), s.splitlines()),
    ),
    "stripping": ("text", lambda s: (s.strip(), s.lstrip("ab "), s.rstrip(), s.zfill(9), s.center(17, "*"))),
    "searching": (
        "text",
        lambda s: (s.find("a"), s.rfind(" "), s.count("a"), s.startswith(("a", "é")), "b" in s),
    ),
    "slices": (
        "text",
        lambda s: (len(s), s[::-1], s[1:-1], s[-3:], s * 2, s.replace("a", "中"), s.replace("", "-")),
    ),
    "order": (
        "text word",
        lambda s, t: (s < t, sorted(s), max(s + t + " "), [ord(c) for c in s], list(zip(s, t, strict=False))),
    ),
    "unbound": ("text", lambda s: list(map(str.strip, s.split(",")))),
    "characters": ("tiny", lambda n: chr(n % 90 + 33) + string.ascii_lowercase[n % 26]),
    "parsing": ("digits", parsed),
    "handler": ("count short", ratio),
    "regex": (
        "text",
        lambda s: (re.sub(r"\s+", " ", s), re.findall(r"\b\w+\b", s), re.split("[,.]", s), re.escape(s)),
    ),
    "pattern": ("text", lambda s: (m := EMAIL.search(s)) and (m.group(1), m["rest"], m.span(), m.groups())),
    "digest": (
        "text",
        lambda s: [f(s.encode()).hexdigest() for f in (hashlib.md5, hashlib.sha1, hashlib.sha256)],
    ),
    "base64": ("text", lambda s: base64.b64decode(base64.b64encode(s.encode("utf-8")))),
    "to json": ("scores numbers", lambda d, v: json.dumps({"d": d, "v": v, "n": None}, sort_keys=True)),
    "from json": ("word real big", lambda s, x, n: json.loads(json.dumps({s: [x, n * n, True, None]}))),
    "calendar": (
        "day",
        lambda d: (d.year, d.weekday(), d.isoformat(), tuple(d.isocalendar()), d.replace(day=1)),
    ),
    "date text": ("day", lambda d: (d.strftime("%Y/%m/%d %j %a %B"), f"{d:%y%m}", str(d))),
    "date parsing": ("day", lambda d: datetime.datetime.strptime(f"{d} 07:08", "%Y-%m-%d %H:%M")),
    "date distance": (
        "day tiny",
        lambda d, n: (d + datetime.timedelta(days=n), str(d - datetime.date(2000, 1, 1))),
    ),
    "lists": (
        "numbers",
        lambda v: (sum(v), sorted(v, reverse=True), v[::2], min(v, default=0), any(v), all(v)),
    ),
    "sums": ("scores", lambda d: (sum(d.values()), sum([0.1] * len(d), 1), reduce(add, d.values(), 0))),
    "dicts": (
        "scores",
        lambda d: (list(d.keys()), dict(d.items()), {k.upper(): -v for k, v in d.items()}, d.get("a")),
    ),
    "row": (
        "person",
        lambda p: (p, p.name, p["born"], p[2], p.asDict(), "name" in p, len(p), Row(a=p).asDict(True)),
    ),
    "captured": ("text", lambda s: ([TABLE.get(c, 0) for c in s], sum(c in VOWELS for c in s), len(set(s)))),
    "sets": (
        "text",
        lambda s: (sorted(set(s) & VOWELS), sorted({c.lower() for c in s} - {"a"}), s[:1] in {"a", "b"}),
    ),
    "distinct": ("numbers", distinct),
    "counter": ("text", lambda s: Counter(s).most_common(3)),
    "grouping": ("text", grouped),
    "iterators": (
        "numbers",
        lambda v: (list(itertools.combinations(v, 2)), list(itertools.accumulate(v)), running(v)),
    ),
    "runs": (
        "text",
        lambda s: [(key, len(list(run))) for key, run in itertools.groupby(s, lambda c: c < "a")],
    ),
    "ranking": (
        "numbers",
        lambda v: (heapq.nlargest(2, v), sorted(enumerate(v), key=itemgetter(1)), next(iter(v), 0)),
    ),
    "bins": ("real", lambda x: bisect.bisect_left(CUTS, x)),
    "loop": ("count", collatz),
    "recursion": ("tiny", fibonacci),
    "closure": ("big", scaled_by(3.5)),
    "local imports": ("single", with_imports),
    "own module": ("single text", lambda x, s: (gross(x), function_helpers.words(s), function_helpers.RATE)),
}
# Each has its column and its declared type. Many return another, which Spark turns into a null or a text.
TYPED = [
    *((column, kind, lambda value: value) for column, kind in COLUMNS.items()),
    *(
        ("big", kind, lambda value: value)
        for kind in ("tinyint", "smallint", "int", "double", "string", "boolean")
    ),
    *(("real", kind, lambda value: value) for kind in ("float", "bigint", "string")),
    *(
        (column, kind, lambda value: value)
        for column in ("flag", "text")
        for kind in ("int", "string", "array<int>")
    ),
    ("numbers", "string", lambda value: value),
    ("scores", "string", lambda value: value),
    ("numbers", "array<int>", unless_null(tuple)),
    ("text", "map<string,int>", unless_null(lambda s: {c: ord(c) for c in s})),
    ("count", "map<int,int>", unless_null(lambda n: {n // 7 * k % 999: k for k in range(n % 40)})),
    ("count", "struct<a:int,b:string>", lambda n: {"b": n, "c": 1}),
    ("day", "array<struct<a:date,b:array<date>>>", lambda d: [[d, [d, None]], Row(x=None, y=[])]),
    ("day", "map<date,date>", unless_null(lambda d: {d: d})),
]
# These hand over whatever the values are.
HANDED_OVER = [
    ("big", "bigint", unless_null(lambda n: n * n)),
    ("big", "string", unless_null(lambda n: n**3)),
    ("big", "double", unless_null(lambda n: n / 7)),
    ("big", "string", unless_null(lambda n: str(n * 1.5))),
    ("day", "string", unless_null(lambda d: d.strftime("%c %U"))),
    ("text", "array<string>", unless_null(lambda s: list(set(s)))),
    ("text", "string", unless_null(lambda s: s.title())),
]


def udf_cases():
    """By name: the columns, the declared type and the function."""
    cases = {name: (columns.split(), "string", shown(each)) for name, (columns, each) in SHOWN.items()}
    for at, (column, kind, function) in enumerate([*TYPED, *HANDED_OVER]):
        cases[f"{'typed' if at < len(TYPED) else 'handed over'} {at}: {column} to {kind}"] = (
            [column],
            kind,
            function,
        )
    return cases
