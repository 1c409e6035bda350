"""Every operation that a function may use in the JVM, with the values at which an interpreter goes wrong.

In an expression, each of the capitals stands for every value of its kind in turn.
"""

import math
import random
import struct

_rng = random.Random(1)
_EDGES = [sign * 2**bits + step for bits in (31, 53, 63) for sign in (1, -1) for step in (-1, 0, 1)]
_INTEGERS = [0, 1, -1, 2, -2, 3, 7, -7, 15, 25, -250, 10**15 + 5, 2**32, 2**64, -(3**50), 10**400, *_EDGES]
_FLOATS = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, 0.1, -7.3, 2.675, 1e-7, 123456.789, 1e15, 1e16]
_FLOATS += [2.0**31, 2.0**53, 2.0**63, -(2.0**63), 1e22, 1e23, 1.7e308, 5e-324, math.inf, -math.inf]
_TEXTS = [
    "",
    " ",
    "a",
    "ab",
    "A b",
    " a,b,,c ",
    "aXaXa",
    "\ta\r\nb\n",
    "12",
    "-3",
    "é",
    "ß",
    "aΣ bΣ",
    "中a",
    "😀a",
    "\uff21",
]
_TEXTS += ['it\'s "q"\\', "\u00a0x\u2003", "\x00\x7f\x85"]
KINDS = {
    "N": [*_INTEGERS, *_FLOATS, True, False],
    "I": _INTEGERS,
    "K": [0, 1, -1, 2, -2, 3, 5, -9, 31, 32, 63, 64],
    "J": [0, 1, -1, 2, -3, 9],
    "H": [0, 1, -1, 2, -7, 31, 46341, 2**31 - 1, 1 - 2**31, -(2**31)],
    "F": _FLOATS,
    "R": [
        *(_rng.uniform(-1, 1) * 10 ** _rng.randint(-12, 17) for _ in range(2500)),
        *(round(_rng.uniform(-999, 999), _rng.randint(0, 4)) for _ in range(1500)),
        *(each for each in struct.unpack("500d", _rng.randbytes(4000)) if each == each),
        *(2.0**power for power in range(-60, 60)),
    ],
    "S": _TEXTS,
    "D": [
        "", "1", " 12 ", "+7", "- 7", "1_0", "1__0", "_1", "00", "012", "0x1f", "1.", ".5", ".", "1e5",
        "1E-3", "e5", "1e", "1.5.2", "+-1", "1e+400", "inf", "-Infinity", "infx", "1 2", "\n1\t", "1\x00",
        "9" * 25, "0.1" + "9" * 30, "2.4703282292062328e-324", "1L", "1f", "0b1",
    ],
    "P": [
        "", "5", "<6", "^7", "*>9", "05", "+", " ", ",", "_", "#x", "08b", "c", "d", "n", ".0f", ".2f",
        "+09.3f", ",.2f", "#.0f", "e", ".0e", "g", ".3g", "#g", ".1", ".3", "10.4", "%", ".1%", "s", "=+8",
        "012,", "F", "E",
    ],
    "Q": [
        "%s", "%r", "%a", "%d", "%5d", "%-5d|", "%05d", "%+d", "% d", "%.3d", "%x", "%#o", "%c", "%f",
        "%.0f", "%08.2f", "%e", "%g", "%.3g", "%#g", "%5s", "%.2s", "%i", "%%%s",
    ],
    "L": [
        [], [1], [3, 1, 2], [1, 1.0, True], [0.0, -0.0, 0], [2**63, -1, 0.5], [2**53 + 1, 2.0**53],
        [2**62, 2**62, 2**62], [0.1] * 10, ["b", "A", "é", "😀", "\uff21"], [[1], []],
        [(1, "a"), (1, "B"), (0,)], [None, 1], (2, 1), (), "ba", b"ab",
    ],
    "M": [{}, {"a": 1}, {1: "x", 2.5: None, (1, 2): [3]}, {"b": 2, "a": {"c": 1.5}}, {2**40: 1, True: 2}],
    "V": [None, True, 0, 1, 1.0, -1, 2**40, "", "a", b"a", [], [1], (1,), {}, {"a": 1}],
    "X": [
        "a", "a*", "", r"\s+", r"\b", r"(\w)(\d)?", "[^a-c]", "^.|.$", "(?i)[a-zß]", "(?m)^", "(?s).",
        r"(a|ab)(X)?", r"(?<=a)\W?", r"(.)\1", "a{2,}?|,",
    ],
    "O": [
        "1", "-0", "-0.0", "1.0", "1E2", "1e400", "9" * 22, "01", "1.", "[1,]",
        ' {"a":1,"b":[],"a":null} ', '"\\n\\/é"', '"\t"', '"\\x"', "true", "tru", "", "[1] 2", "{1:2}",
        "0.1" + "2" * 20, "-", "+1",
    ],
}  # fmt: skip

_OPERATORS = "+ - * / // % == != < <= > >= & | ^ and or"
_MATH = """ceil floor trunc fabs sqrt isqrt isfinite isinf isnan radians degrees acos asin atan cos cosh
exp expm1 log log10 log1p log2 sin sinh tan tanh"""
_TEXT_METHODS = """capitalize casefold encode expandtabs isalnum isalpha isascii isdecimal isdigit
isidentifier islower isnumeric isprintable isspace istitle isupper lower lstrip rsplit rstrip split
splitlines strip swapcase title upper"""
_WITH_TEXT = """count endswith find index join lstrip partition removeprefix removesuffix rfind rindex
rpartition rsplit rstrip split startswith strip"""
_BUILTINS = (
    "abs all any bin bool dict float hex int len list max min oct ord repr round sorted str sum tuple chr"
)
_OTHERS = """
-H; ~H; H << K; H >> K; abs(H); R // -7; 5 // R; -N; +N; ~N; not N; N << K; N >> K; N ** K; F ** F; K ** F
pow(I, K, I); divmod(N, N); max(N, N); min(N, N); round(N, J); round(F, K); round(R); round(R, J); R ** 2
R % 0.7; R // 0.3; int(R); (x := R) == int(x); repr(R); float(repr(R))
[format(x, p) for x in [R] for p in ('.2f', '.17g', 'e', 'g')]; '%.3f %.9e %g' % ((R,) * 3)
I.bit_length(); I.bit_count(); F.is_integer(); F.as_integer_ratio(); F.hex()
I.to_bytes(9, 'big', signed=True); N.real; N.conjugate(); math.factorial(K); math.comb(K, K)
{N: 1}.get(N); N in [N]; N in {N}; (N,) < (N,); N in range(-3, 99, 3); sum([N, N]); sorted([N, N])
list(range(J, K, J)); len(range(I, I)); range(9)[J:J]; isinstance(V, (int, str)); int(D); float(D)
int(D, 16); int(D, 0); int(D.encode()); float(D.encode()); format(N, P); format(S, P); format(V, P); Q % N
Q % S; Q % (V,); '{0!r:>9}|{0}'.format(V); S[K]; S[J:J]; S[J:J:J]; L[K]; L[J:J]; L[J::J]; L[I:]; S[:I]
S * J; L * J; S.replace(S, 'é'); S.replace('a', '', J); S.replace('', '-', J); S.splitlines(True)
S.translate({97: 'xy', 32: None}); S.startswith(('a', S)); V in L; L.count(V); list(reversed(L))
list(zip(L, S)); list(enumerate(L, I)); list(filter(None, L)); max(L, key=str)
sorted(L, key=str, reverse=True); sum(L, V); M == M; M | M; M[V]; V in M; list(M.items())
list(reversed(M)); dict.fromkeys(L); str(M); len(set(L)); sorted(set(L) | set(L)); S.encode().hex()
S.encode().upper(); S.encode().split(); str(S.encode()); S.encode()[J:]; re.sub(X, '<\\\\g<0>>', S)
re.subn(X, '', S, 1); re.escape(S); json.loads(O); json.dumps(V); json.dumps(N); json.dumps(S)
json.dumps(S, ensure_ascii=False); json.dumps(M); json.dumps(M, indent=1); json.dumps(L)
base64.b64decode(D); base64.b64encode(S.encode()); hashlib.md5(S.encode()).digest()
bisect.bisect_right(L, V); Counter(L).most_common(); list(deque(L, K)); heapq.nsmallest(J, L)
functools.reduce(operator.mul, L[:2], 1); operator.itemgetter(J, 0)(L); operator.sub(N, N)
list(itertools.islice(L, J, K)); list(itertools.accumulate(L)); list(itertools.permutations(L[:4], J))
list(itertools.product(L, S)); list(itertools.zip_longest(L, S)); list(itertools.combinations(L[:4], J))
list(itertools.chain(L, S)); [k for k, _ in itertools.groupby(L)]; str(timedelta(seconds=N))
str(timedelta(days=J) / N); timedelta(hours=J, microseconds=I).total_seconds()
str(date(2020, 2, 29) - timedelta(J, K)); date(2000 + K, K, 29).isoformat(); str(date.fromordinal(I))
repr(datetime(2020, 1, 2, 3) + timedelta(microseconds=I)); date(2020, 1, 2) == V
(date(2020, 1, 1) + timedelta(K * 17)).strftime('%y %j %a %A %b %B é'); str(datetime.strptime(D, '%d'))
str(datetime.strptime(f'{K}/mar/2026:07 +0130', '%d/%b/%Y:%H %z')); datetime(2020, 1, 2, K).strftime('%H%f%z')
"""
EXPRESSIONS = [
    *(f"N {each} N" for each in _OPERATORS.split()),
    *(f"{pair[0]} {each} {pair[1]}" for pair in ("HH", "FF", "HF") for each in _OPERATORS.split()),
    *(f"V {each} V" for each in [*_OPERATORS.split(), "in"] if each != "*"),
    *(f"{kind} {each} {kind}" for kind in "SL" for each in ("+", "==", "<", ">=", "in")),
    *(f"{each}({kind})" for each in _BUILTINS.split() for kind in "NVLS"),
    *(f"math.{each}({kind})" for each in _MATH.split() for kind in "NV"),
    *(f"math.{each}(N, N)" for each in ("atan2", "copysign", "gcd", "log", "pow")),
    *(f"S.{each}()" for each in _TEXT_METHODS.split()),
    *(f"S.{each}(S)" for each in _WITH_TEXT.split()),
    *(f"S.{each}('a', J, J)" for each in ("count", "find", "rfind", "startswith", "endswith")),
    *(f"S.{each}('', J)" for each in ("count", "find", "rfind", "startswith", "endswith")),
    *(f"S.{each}({by}, J)" for each in ("split", "rsplit") for by in ("None", "'a'")),
    *(f"S.{each}(K)" for each in ("center", "ljust", "rjust", "zfill", "expandtabs")),
    *(f"re.{each}(X, S)" for each in ("findall", "split")),
    *(
        f"(m := re.{each}(X, S)) and (m.span(), m.groups(), m.lastindex)"
        for each in ("search", "match", "fullmatch")
    ),
    *(
        f"(v := list(L), v.{each}, v)[1:]"
        for each in ("pop(J)", "insert(J, 9)", "remove(V)", "index(V)", "count(V)")
    ),
    *(
        f"(v := list(L), v.{each}, v)[1:]"
        for each in ("sort()", "sort(reverse=True)", "extend(L)", "reverse()")
    ),
    *(
        f"(d := dict(M), d.{each}, d)[1:]"
        for each in ("get(V)", "pop(V, 0)", "setdefault(V, 5)", "update(M)", "popitem()")
    ),
    *_OTHERS.strip().replace("\n", "; ").split("; "),
]
# These differ for an integer and a float that are both past 2^53, so no such float is let into the JVM.
NEAR_MISSES = ("N in [N]", "(N,) < (N,)", "[k for k, _ in itertools.groupby(L)]")
IMPORTS = """import base64, bisect, functools, hashlib, heapq, itertools, json, math, operator, re
from collections import Counter, deque
from datetime import date, datetime, timedelta
"""
