"""Arithmetic that gives CPython's result to the last bit. Java's own functions may differ in that bit."""

import math
from collections.abc import Callable, Iterable
from typing import Any

from paceline.actors.spark.functions.guest.containers import HandOver

# The host's C library, which CPython calls too: Libm.java.
libm: Any = None
# Looked up once, since that costs as much as a call.
_c_pow: Any = None
_c_log: Any = None
_NOT_FINITE = "`math`, `**` or `//` meets a number that is not finite"
_NUMBERS = (int, float)
_EXACT = 9007199254740992
_PAST_LONG = 1 << 63


def use_libm(library: Any) -> None:
    global libm, _c_pow, _c_log
    libm, _c_pow, _c_log = library, library.pow, library.log


def absolute(value: Any) -> Any:
    """GraalPy's own gives back a negative integer as it is, if it holds that in 64 bits."""
    return -value if type(value) is int and value < 0 else abs(value)


def divide(left: Any, right: Any) -> Any:
    if isinstance(right, int) and not isinstance(left, float):
        if not -_EXACT < right < _EXACT or (isinstance(left, int) and not -_EXACT < left < _EXACT):
            raise HandOver("it divides integers that a float cannot hold")
        if isinstance(left, int):
            return float(left) / right
    return left / right


def floor_divide(left: Any, right: Any) -> Any:
    """The usual case stands apart, so that the compiler need not box its result."""
    if type(left) is int and type(right) is int and right > 0:
        return left // right
    return _floor_divide(left, right)


def _floor_divide(left: Any, right: Any) -> Any:
    """GraalPy rounds a quotient of floats too early, and gets 0 // -2**80 and -2**31 // -1 wrong."""
    if isinstance(left, int) and isinstance(right, int):
        return -left if right == -1 else left // right if left or not right else 0
    if not isinstance(left, _NUMBERS) and isinstance(right, int) and not -_EXACT < right < _EXACT:
        raise HandOver("it divides by an integer that a float cannot hold")
    if not isinstance(left, _NUMBERS):
        return left // right
    left, right = _finite(_real(left)), _finite(_real(right))
    sign = _finite(left / right)
    rest = math.fmod(left, right)
    quotient = (left - rest) / right
    if rest and (rest < 0.0) != (right < 0.0):
        quotient -= 1.0
    if not quotient:
        return math.copysign(0.0, sign)
    below = quotient - quotient % 1.0
    return below + 1.0 if quotient - below > 0.5 else below


def quotient_and_rest(left: Any, right: Any) -> tuple[Any, Any]:
    return floor_divide(left, right), left % right


def rounded(number: Any, ndigits: Any = None) -> Any:
    if ndigits is None:
        return int(number) if isinstance(number, float) and abs(number) >= _EXACT else round(number)
    result = round(number, ndigits)
    return math.copysign(result, number) if type(result) is float else result


def common_divisor(*numbers: int) -> int:
    divisor: int = absolute(math.gcd(*numbers))
    return divisor


def of_real(name: str) -> Callable[[Any], Any]:
    function = getattr(math, name)
    return lambda value: function(_real(value))


def power(base: Any, exponent: Any, modulus: Any = None) -> Any:
    if modulus is not None:
        return pow(base, exponent, modulus)
    if isinstance(base, int) and isinstance(exponent, int) and exponent >= 0:
        return base * base if exponent == 2 else base**exponent
    return float_power(base, exponent)


def square(base: Any) -> Any:
    """`base ** 2`. Here C's pow errs by under 0.52 of the last place, so only a near tie needs it."""
    if type(base) is not float:
        return power(base, 2)
    product = base * base
    if 1e-60 < product < 1e60:
        scaled = 134217729.0 * base  # splits it in halves, whose products are exact
        high = scaled - (scaled - base)
        low = base - high
        if product + 1.045 * (high * high - product + 2.0 * high * low + low * low) == product:
            return product
        return _c_pow(base, 2.0)
    return float_power(base, 2.0) if base else 0.0


def float_power(base: Any, exponent: Any) -> float:
    return _finite(_c_pow(_real(base), _real(exponent)))


def _real(value: Any) -> float:
    if not isinstance(value, _NUMBERS):
        raise TypeError(f"must be real number, not {type(value).__name__}")
    return float(value)


def _finite(value: float) -> float:
    if value - value != 0.0:
        raise HandOver(_NOT_FINITE)
    return value


def from_libm(name: str) -> Callable[..., float]:
    function = getattr(libm, name)
    if name == "atan2":
        return lambda y, x: _finite(function(_real(y), _real(x)))
    return lambda x: _finite(function(_real(x)))


def logarithm(x: Any, *base: Any) -> float:
    value = _finite(_c_log(_real(x)))
    return value / logarithm(*base) if base else value


def radians(degrees: Any) -> float:
    return _real(degrees) * (math.pi / 180.0)


def degrees(radians: Any) -> float:
    return _real(radians) * (180.0 / math.pi)


def compensated_sum(values: Iterable[Any], start: Any = 0) -> Any:
    """Since Python 3.12, `sum` keeps what each addition of a float rounds away."""
    total, lost = start, 0.0
    for value in values:
        if not (isinstance(value, _NUMBERS) and isinstance(total, _NUMBERS)):
            if lost:
                raise HandOver("it sums floats and other things")
        elif isinstance(value, int) and abs(value + (total if isinstance(total, int) else 0)) >= _PAST_LONG:
            raise HandOver("it sums very large integers")
        elif isinstance(value, float) and isinstance(total, float):
            larger, smaller = (total, value) if abs(total) >= abs(value) else (value, total)
            lost += larger - (total + value) + smaller
        total = total + value
    return total + lost if lost and lost - lost == 0.0 else total
