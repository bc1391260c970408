"""Yes, yes and YES are one category. AA, Aa and aa are three."""

import re
from collections import defaultdict
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pgfs.io.tables.blocks import TEXT, cut

_MOST_SPELLINGS = 500
"""A column with more holds names or free text, not categories."""


def merge_spellings(cells: Any, n_columns: int) -> list[Any]:
    """The columns that lie end to end, each with the commonest spelling of a word in place of its others.

    >>> merge_spellings(pa.array(["yes", "YES", "yes", "M", "m", "M"], TEXT), 1)[0].to_pylist()
    ['yes', 'yes', 'yes', 'M', 'm', 'M']
    """
    columns = cut(cells, n_columns)
    if n_columns == 1 and len(cells[: 4 * _MOST_SPELLINGS].drop_null().unique()) > _MOST_SPELLINGS:
        return columns  # a glance spares hashing a long column of IDs
    distinct = cells.unique()
    if len(pc.utf8_lower(distinct).unique()) == len(distinct):
        return columns
    variants = pc.value_counts(pc.utf8_lower(distinct))
    in_doubt = variants.field("values").filter(pc.greater(variants.field("counts"), 1))
    return [*map(_merged, columns)] if any(map(_is_wording, in_doubt.to_pylist())) else columns


def _merged(cells: Any) -> Any:
    tally = pc.value_counts(cells.drop_null())
    if len(tally) > _MOST_SPELLINGS:
        return cells
    rows = dict(zip(tally.field("values").to_pylist(), tally.field("counts").to_pylist(), strict=True))
    alike = defaultdict(list)
    for text in rows:
        alike[text.lower()].append(text)
    if len(alike) == len(rows) or 2 * len(alike) > sum(rows.values()):
        return cells
    usual = {text: text for text in rows}
    for lower, texts in alike.items():
        if _is_wording(lower) and {lower, lower.upper(), lower.capitalize(), lower.title()}.issuperset(texts):
            usual |= dict.fromkeys(texts, max(texts, key=rows.__getitem__))
    return pa.array(usual.values(), TEXT).take(pc.index_in(cells, pa.array(usual.keys(), TEXT)))


def _is_wording(lower: str) -> bool:
    """Whether text has a word, and no code, whose case may mean something."""
    words = [word for word in re.findall(r"\w+", lower.replace("'", "")) if not word.isdigit()]
    return any(len(word) > 2 or word == "no" for word in words) and not any(map(_is_code, words))


def _is_code(word: str) -> bool:
    """As with brca1, a, aaa and aabb."""
    return any(map(str.isdigit, word)) or len(set(word)) == 1 or word[::2] == word[1::2]
