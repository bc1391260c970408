"""The one progress bar."""

from collections.abc import Iterable
from typing import Any

from tqdm.auto import tqdm

_SECONDS_BEFORE_BAR = 2


def progress_bar(items: Iterable[Any] | None, description: str, shown: bool = True, **options: Any) -> Any:
    """A bar that appears in a terminal or notebook, once the work has taken a while."""
    return tqdm(
        items, description, leave=False, delay=_SECONDS_BEFORE_BAR, disable=None if shown else True, **options
    )
