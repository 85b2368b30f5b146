"""Writes the library's constants and polynomials: `python3 fit.py > coefficients.h`. Needs mpmath."""

import textwrap
from collections.abc import Callable
from typing import NamedTuple

import mpmath as mp

mp.mp.prec = 1400  # Enough for the table of 2 / pi.
FIT_BITS = 200
MAX_TERMS = 40
TWO_OVER_PI_WORDS = 20
ERFC_CENTRE = 3


class Format(NamedTuple):
    digits: int
    decimals: int
    suffix: str
    # The bits of the largest multiple of ln 2, and of pi / 2, that is taken from an argument.
    twos_bits: int
    quarters_bits: int
    # Beyond this, erfc is zero.
    erfc_end: float


FORMATS = [
    Format(digits=24, decimals=9, suffix="f", twos_bits=8, quarters_bits=8, erfc_end=10.5),
    Format(digits=53, decimals=17, suffix="", twos_bits=11, quarters_bits=20, erfc_end=27.5),
]


def rounded(value: mp.mpf, bits: int) -> mp.mpf:
    with mp.workprec(bits):
        return +value


def literal(value: mp.mpf, form: Format) -> str:
    return f"{float(rounded(value, form.digits)):.{form.decimals - 1}e}{form.suffix}"


def write_parts(name: str, value: mp.mpf, widths: Callable[[Format], list[int]]) -> None:
    """A constant as a sum of parts, of which each has the given number of bits."""
    columns = []
    for form in FORMATS:
        rest = value
        column = []
        for bits in widths(form):
            part = rounded(rest, bits)
            column.append(literal(part, form))
            rest -= part
        columns.append(column)
    for number, (single, double) in enumerate(zip(*columns), 1):
        print(f"#define {name}_{number} PER_TYPE({single}, {double})")


def write_pair(name: str, value: mp.mpf) -> None:
    write_parts(name, value, lambda form: [form.digits] * 2)
    print(f"#define {name} pair({name}_1, {name}_2)\n")


def fit(function: Callable, interval: list[float], tolerance: float) -> list[mp.mpf]:
    """The shortest interpolant at Chebyshev's nodes that is within the tolerance, lowest power first."""
    with mp.workprec(FIT_BITS):
        for terms in range(2, MAX_TERMS):
            coefficients, error = mp.chebyfit(function, interval, terms, error=True)
            if error < tolerance:
                return coefficients[::-1]
    raise ValueError(f"{MAX_TERMS} terms do not reach {tolerance}")


def write_polynomial(
    name: str, meaning: str, function: Callable, interval: Callable[[Format], list[float]], ulps: float
) -> None:
    """`ulps` is the absolute error allowed, in units of 2^-digits."""
    lines = []
    for form in FORMATS:
        coefficients = fit(function, interval(form), ulps * 2.0**-form.digits)
        # Underscores stand for the spaces at which a line must not break.
        horner = "_+ x_*_(".join(literal(value, form) for value in coefficients) + ")" * (len(coefficients) - 1)
        lines += textwrap.wrap(horner + ("," if form.suffix else "))"), 94, break_on_hyphens=False)
    body = " \\\n    ".join(lines).replace("_", " ")
    print(f"/* {meaning} */\n#define {name}(x) (PER_TYPE( \\\n    {body}\n")


def series(term: Callable[[int], mp.mpf]) -> Callable:
    """A power series, which unlike the closed form loses nothing near zero."""
    coefficients = [term(power) for power in reversed(range(MAX_TERMS))]
    return lambda x: mp.polyval(coefficients, x)


def erfc_offset(t: mp.mpf) -> mp.mpf:
    x = ERFC_CENTRE * (1 + t) / (1 - t)
    return mp.exp(-x * x) / (mp.sqrt(mp.pi) * mp.erfc(x)) - x


def write_constants() -> None:
    print("/* Constants as sums of two floats. */")
    write_pair("LN2", mp.log(2))
    write_pair("LN10", mp.log(10))
    write_pair("LOG2_E", 1 / mp.log(2))
    write_pair("LOG10_E", 1 / mp.log(10))
    write_pair("HALF_PI", mp.pi / 2)
    write_pair("RSQRT_PI", 1 / mp.sqrt(mp.pi))
    write_pair("TWO_THIRDS", mp.mpf(2) / 3)

    print("/* All parts but the last are short, so that the multiples which reduce arguments are exact. */")
    write_parts("LN2_PART", mp.log(2), lambda form: [form.digits - form.twos_bits, form.digits])
    write_parts("HALF_PI_PART", mp.pi / 2, lambda form: [form.digits - form.quarters_bits] * 3 + [form.digits])

    words = [int(mp.ldexp(2 / mp.pi, 64 * index)) % 2**64 for index in range(TWO_OVER_PI_WORDS)]
    table = textwrap.indent(textwrap.fill(" ".join(f"0x{word:016x}ul," for word in words), 96), "    ")
    print("\n/* The bits of 2 / pi. The first word is before the point. */")
    print(f"#define TWO_OVER_PI_WORDS {TWO_OVER_PI_WORDS}u")
    print(f"static const u64 septum_two_over_pi_words[TWO_OVER_PI_WORDS] = {{\n{table}\n}};\n")


def write_polynomials() -> None:
    exp = series(lambda n: 1 / mp.fac(n + 2))
    log = series(lambda n: mp.mpf(2) / (2 * n + 5))
    sin = series(lambda n: -((-1) ** n) / mp.fac(2 * n + 3))
    cos = series(lambda n: (-1) ** n / mp.fac(2 * n + 4))
    atan = series(lambda n: mp.mpf(-((-1) ** n)) / (2 * n + 3))
    erf = series(lambda n: 2 / mp.sqrt(mp.pi) * (-1) ** n / (mp.fac(n) * (2 * n + 1)) - (n == 0))

    write_polynomial("EXP_TAIL", "exp(r) = 1 + r + r^2 EXP_TAIL(r)", exp, lambda _: [-0.348, 0.348], 0.3)
    write_polynomial("LOG_TAIL", "2 atanh(s) = 2 s + 2/3 s^3 + s^5 LOG_TAIL(s^2)", log, lambda _: [0, 0.0295], 0.3)
    write_polynomial("SIN_TAIL", "sin(r) = r + r^3 SIN_TAIL(r^2)", sin, lambda _: [0, 0.618], 0.2)
    write_polynomial("COS_TAIL", "cos(r) = 1 - r^2 / 2 + r^4 COS_TAIL(r^2)", cos, lambda _: [0, 0.618], 0.2)
    write_polynomial("ATAN_TAIL", "atan(t) = t + t^3 ATAN_TAIL(t^2)", atan, lambda _: [0, 0.172], 0.5)
    write_polynomial("ERF_TAIL", "erf(x) = x + x ERF_TAIL(x^2), up to 3/4", erf, lambda _: [0, 0.5625], 0.05)
    write_polynomial(
        "ERFC_OFFSET",
        "erfc(x) = exp(-x^2) / sqrt(pi) / (x + ERFC_OFFSET(t)) from 3/4 on,\n"
        " * where t = (x - ERFC_CENTRE) / (x + ERFC_CENTRE)",
        erfc_offset,
        lambda form: [(x - ERFC_CENTRE) / (x + ERFC_CENTRE) for x in (0.75, form.erfc_end)],
        0.1,
    )
    print(f"#define ERFC_CENTRE {ERFC_CENTRE}")
    print(f"#define ERFC_END PER_TYPE({FORMATS[0].erfc_end}f, {FORMATS[1].erfc_end})")


if __name__ == "__main__":
    print("/* Written by fit.py. Change that script, not this file. */\n")
    write_constants()
    write_polynomials()
