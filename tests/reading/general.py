"""`read_table` with its quick ways turned off, as a check on them."""

import warnings
from contextlib import ExitStack
from unittest.mock import patch

import pandas as pd

import pgfs
from pgfs.io.tables import cells, delimited


def outcome(path, options, *changes):
    with ExitStack() as stack, warnings.catch_warnings(action="ignore"):
        for change in changes:
            stack.enter_context(patch.object(*change))
        try:
            return pgfs.read_table(path, **options)
        except pgfs.InputError as error:
            return str(error)


def check_quick_ways(path, **options):
    """Whether the file is a table. Each way must give the same frame, or the same error."""
    general = outcome(
        path,
        options,
        (delimited, "_split_regular", lambda *_: None),
        (cells.ColumnReader, "_read_plain", lambda *_: None),
    )
    for few_rows in (0, 1000):
        quick = outcome(path, options, (delimited, "_FEW_ROWS", few_rows))
        if isinstance(general, str) or isinstance(quick, str):
            assert str(quick) == str(general)
        else:
            pd.testing.assert_frame_equal(quick, general, check_exact=True)
    return not isinstance(general, str)
