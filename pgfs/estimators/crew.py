"""The workers of a fit."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from joblib import effective_n_jobs
from sklearn.utils import gen_even_slices

from pgfs._utils.threads import in_parallel

_LEAST_ROWS_A_PART = 200


class Crew(NamedTuple):
    n_jobs: int | None

    def do(self, jobs: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Each job is a function and its arguments. Compiled code frees the interpreter, so threads serve."""
        return [*in_parallel(lambda job: job[0](*job[1:]), jobs, self.n_jobs)]

    def parts(self, n_rows: int) -> Iterable[slice]:
        """A slice for each worker."""
        return gen_even_slices(n_rows, min(effective_n_jobs(self.n_jobs), -(-n_rows // _LEAST_ROWS_A_PART)))
