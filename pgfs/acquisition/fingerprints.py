"""A digest of a model's parts, which is the same in any process and after saving and loading."""

import dataclasses
import hashlib
import json
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pgfs.costs.costs import Costs
from pgfs.graphs import Network


def digest(parts: Any) -> str:
    return hashlib.sha256(json.dumps(_plain(parts)).encode()).hexdigest()


def _plain(part: Any) -> Any:
    """Of a user's own object, only the type counts."""
    match part:
        case None | str() | int() | float():
            return part
        case np.generic():
            return _plain(part.item())
        case np.ndarray() if part.dtype.kind in "biuf":
            return [part.shape, hashlib.sha256(part.astype("<f8").tobytes()).hexdigest()]
        case Network():
            return part.fingerprint
        case Costs():
            return _plain(part.to_dict())
        case Mapping():
            return _plain(sorted(part.items(), key=lambda pair: str(pair[0])))
        case set() | frozenset():
            return sorted(map(str, part))
        case list() | tuple() | np.ndarray() | pd.Index():
            return [*map(_plain, part)]
        case _ if dataclasses.is_dataclass(part):
            return [type(part).__name__, _plain(vars(part))]
    return type(part).__name__
