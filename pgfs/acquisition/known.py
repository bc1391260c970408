"""Free evidence for a table of cases."""

from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from pgfs._utils.arrays import Codes
from pgfs._utils.names import Names, as_list
from pgfs.errors import InputError
from pgfs.graphs import Network
from pgfs.tables.frames import as_frame

KnownColumns = Mapping[str, Any] | pd.Series | pd.DataFrame | Iterable[str] | None


def known_frame(frame: pd.DataFrame, known: Any) -> pd.DataFrame:
    """Any form of `known` as a frame with the rows of `frame`."""
    if isinstance(known, pd.Series) and known.name is not None and known.index.equals(frame.index):
        known = known.to_frame()
    if isinstance(known, Mapping | pd.Series):
        try:
            return pd.DataFrame({str(name): value for name, value in known.items()}, frame.index)
        except (TypeError, ValueError):
            raise InputError("Each known value must be a single value, or one for each row.") from None
    if not hasattr(known, "columns"):
        columns = Names(frame.columns, "column")
        return frame.iloc[:, [columns.index(name) for name in as_list(known)]]
    if not isinstance(known, pd.DataFrame) and len(known := as_frame(known)) == len(frame):
        return known.set_axis(frame.index)
    if not known.index.equals(frame.index):
        raise InputError("A frame of known values must have the same index as the frame of cases.")
    return known.rename(columns=str)


def code_known(network: Network, known: pd.DataFrame) -> dict[str, Codes]:
    """Each known variable's code in each row."""
    coded = {}
    for key, column in known.items():
        if (name := network.variable(key)) in coded:
            raise InputError(f"known gives {name!r} twice.")
        coded[name] = network.coder(name).code_column(column)
    return coded
