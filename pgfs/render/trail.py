"""Beliefs, sums of money and trails of purchases as text."""

import math
from collections.abc import Sequence
from decimal import Decimal
from numbers import Real

import pandas as pd

_SHOWN_STATES = 3


def money(amount: object) -> str:
    """A number without needless digits.

    >>> money(1234.5), money(0.1 + 0.2), money("balanced")
    ('1,234.5', '0.3', 'balanced')
    """
    return f"{float(amount):,.10g}" if isinstance(amount, Real | Decimal) else str(amount)


def percent(chance: float) -> str:
    """A probability that never rounds to a certainty which it is not."""
    if 0.9995 <= chance < 1 - 1e-12:
        return ">99.9%"
    return "<0.1%" if 0 < chance < 0.0005 else f"{chance:.1%}"


def whole_percent(chance: float) -> str:
    """`percent`, without decimals."""
    return "<1%" if 0 < chance <= 0.005 else ">99%" if 0.995 <= chance < 1 - 1e-12 else f"{chance:.0%}"


def to_spread(number: float, spread: float) -> str:
    """An estimate, to its spread's second digit."""
    digits = 1 - math.floor(math.log10(spread)) if 0 < spread < math.inf else 6
    return f"{number:,.{max(digits, 0)}f}" if -12 < digits < 9 else f"{number:.4g}"


def describe_belief(posterior: pd.Series) -> str:
    """The likeliest states; with several targets, each one's likeliest.

    >>> describe_belief(pd.Series({"cold": 0.25, "flu": 0.75}))
    'flu 75.0%, cold 25.0%'
    """
    if isinstance(posterior.index, pd.MultiIndex):
        likeliest = posterior.loc[posterior.groupby(level=0, sort=False).idxmax().tolist()]
        names = [f"{target}={state}" for target, state in likeliest.index]
    else:
        likeliest = posterior.nlargest(_SHOWN_STATES)
        names = likeliest.index.tolist()
    return ", ".join(f"{name} {percent(chance)}" for name, chance in zip(names, likeliest, strict=True))


def trail_table(rows: Sequence[tuple[str, str, str, str]]) -> str:
    rows = [("feature", "value", "price", "belief"), *rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        f"{feature:<{widths[0]}}  {value:<{widths[1]}}  {price:>{widths[2]}}  {belief}"
        for feature, value, price, belief in rows
    )
