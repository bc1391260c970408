import numpy as np
import pandas as pd
import pytest

import pgfs
from pgfs.tables.coders import is_identifier
from pgfs.tables.coding import code_table
from pgfs.tables.schema import find_identifiers

RNG, ROWS = np.random.default_rng(0), np.arange(600)
VISITS = np.repeat(np.arange(600), RNG.integers(1, 12, 600))[:600]
IDENTIFIERS = {
    "one repeat": ("x0", np.where(ROWS == 5, 4, ROWS)),
    "one blank": ("x0", np.where(ROWS == 5, np.nan, ROWS)),
    "gaps": ("x0", np.cumsum(RNG.integers(1, 100, 600))),
    "some removed": ("whatever", np.sort(RNG.permutation(900)[:600])),
    "floats": ("x0", ROWS + 1000.0),
    "descending": ("x0", 9000 - ROWS),
    "restarting": ("x0", ROWS % 400),
    "shuffled": ("x0", RNG.permutation(600)),
    "ten visits": ("x0", ROWS // 10),
    "uneven visits": ("PatientID", RNG.permutation(VISITS)),
    "visits as floats": ("pat_id", np.where(ROWS == 5, np.nan, VISITS)),
    "far apart": ("customer number", RNG.integers(10**9, size=600)),
    "like years": ("id", 1700 + ROWS // 2),
    "saved index": ("Unnamed: 0", RNG.choice(10**5, 600, replace=False)),
    "text": ("note", [f"case {row}" for row in ROWS]),
    "text with visits": ("subject", [f"S{row:03}" for row in VISITS]),
    "text with blanks": ("visit_id", [f"V{row // 2}" if row % 7 else None for row in ROWS]),
    "digits as text": ("patient_nbr", VISITS.astype(str)),
}
FEATURES = {
    "years": ("x0", 1800 + ROWS // 3),
    "named": ("day", ROWS),
    "shuffled grid": ("voltage", RNG.permutation(600).astype(float)),
    "sorted ages": ("x0", np.sort(RNG.integers(18, 90, 600))),
    "sorted even draws": ("x0", np.sort(RNG.integers(30_000, size=600))),
    "sorted dense draws": ("x0", np.sort(RNG.integers(300, size=600))),
    "sorted incomes": ("x0", np.sort(RNG.lognormal(10, 1, 600)).round()),
    "sorted fractions": ("x0", np.linspace(0, 1, 600)),
    "ends in id": ("uric acid", RNG.integers(200, 500, 600)),
    "a count": ("number_of_visits", RNG.poisson(40, 600)),
    "a word's count": ("patient", RNG.geometric(0.1, 600) * (RNG.random(600) < 0.4)),
    "a few kinds": ("admission_type_id", RNG.integers(8, size=600)),
    "many kinds": ("product_id", [f"P{kind}" for kind in RNG.integers(100, size=600)]),
    "sorted codes": ("code", [f"K{row // 10}" for row in ROWS]),
}


@pytest.mark.filterwarnings("ignore:Ignoring")
@pytest.mark.parametrize("case", [*IDENTIFIERS, *FEATURES])
def test_every_form_of_a_table_agrees_on_identifiers(case):
    (name, cells), expected = (IDENTIFIERS | FEATURES)[case], case in IDENTIFIERS
    X, y = pd.DataFrame({name: cells}), ROWS < 300
    assert find_identifiers(X) == [name] * expected
    assert is_identifier(code_table(X, y).coders[0]) == expected
    streamed = pgfs.FilterSelector(k=1).partial_fit(X[:400], y[:400]).partial_fit(X[400:], y[400:])
    for selector in pgfs.FilterSelector(k=1).fit(X, y), streamed:
        assert (selector.scores_[0] == 0) == expected


@pytest.mark.parametrize("rows", [30, 100, 3000])
def test_sorted_draws_are_hardly_ever_taken_for_one(rows):
    draws = [np.sort(RNG.integers(span, size=rows)) for span in np.geomspace(20, 1e7, 300).astype(int)]
    assert len(find_identifiers(pd.DataFrame(np.transpose(draws)).add_prefix("x"))) <= 1


def test_audits_also_distrust_numbers_issued_at_random():
    X = pd.DataFrame({"a": RNG.integers(10**8, size=600), "b": RNG.lognormal(11, 1, 600).round()})
    assert (find_identifiers(X), find_identifiers(X, sparse=True)) == ([], ["a"])


def test_the_advice_in_the_warning_works():
    with pytest.warns(pgfs.InputWarning, match="as in 'index value'"):
        pgfs.score_features({"index": ROWS}, ROWS < 300)
    assert not find_identifiers(pd.DataFrame({"index value": ROWS}))
