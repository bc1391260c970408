"""A policy's common paths, as a chart to follow on paper.

The chart is grown from cases, the busiest box first. Where features are categories it is exact. Where
they are numbers, neighbouring ranges that mostly lead to the same step are joined, and each box's
`step_share` is the share of its cases for which the policy takes that very step.
"""

import heapq
from dataclasses import dataclass, field
from itertools import groupby, pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pgfs._utils.arrays import Rows
from pgfs._utils.options import whole_number
from pgfs.explain.analysis import Analysis
from pgfs.explain.questions import Question
from pgfs.explain.study import Study
from pgfs.render import plots
from pgfs.tables.coders import MISSING, UNSEEN

_MOST_RANGES = 3
_MOST_BRANCHES = 6
_MOST_NAMES = 3
"""On one branch."""
_NO_VALUE = {MISSING: "unavailable", UNSEEN: "a new value"}


@dataclass
class _Box:
    rows: Rows
    asked: list[int]
    parent: int | None = None
    answer: str = ""
    is_remainder: bool = False
    children: list[int] = field(default_factory=list)


def flowchart(study: Study, max_boxes: int) -> Analysis:
    whole_number(max_boxes, "max_boxes")
    chart = _Chart(study)
    frame = chart.describe(chart.grow(max_boxes))
    ends = frame[frame["kind"] != "ask"]
    decided = (ends["share"] * ends["step_share"])[ends["kind"] == "decide"].sum()
    same = (ends["share"] * ends["decision_share"]).sum()
    return Analysis(
        "The policy as a flowchart",
        f"These are the common paths. {decided:.0%} of cases stop at a decision shown here. Going by the "
        f"last box on each path gives the model's decision in {same:.0%} of cases.",
        "Blue boxes are questions, and arrows are their answers. Green boxes are decisions. Dashed boxes go "
        "on to tests that are not shown. Ranges of numbers are joined, so borderline cases may differ.",
        frame,
        plots.plot_flowchart,
        plots.flowchart_outline(frame),
    )


class _Chart:
    """A *step* is a feature's position, or past those, a decision's."""

    def __init__(self, study: Study) -> None:
        self._features = study.acquirer.features
        self._questions = list(study.questions.values())
        self._codes, self._turns = study.codes, study.batch.order[list(self._features)].to_numpy()
        self._decisions, self._decision_names = pd.factorize(study.endings)

    def grow(self, max_boxes: int) -> list[_Box]:
        boxes, waiting = [_Box(np.arange(len(self._codes)), [])], [(0, 0)]
        while waiting:
            box = boxes[position := heapq.heappop(waiting)[1]]
            feature = _commonest(self._steps(box.rows, box.asked))[0]
            if box.is_remainder or feature >= len(self._features):
                continue
            branches = self._branch(box, position, feature)
            for child in branches if len(boxes) + len(branches) <= max_boxes else ():
                box.children.append(len(boxes))
                heapq.heappush(waiting, (-len(child.rows), len(boxes)))
                boxes.append(child)
        return boxes

    def describe(self, boxes: list[_Box]) -> pd.DataFrame:
        """A row a box, each followed by all that lies under it."""
        rows: list[dict[str, object]] = []
        numbers, waiting = {}, [0]
        while waiting:
            box = boxes[position := waiting.pop()]
            numbers[position] = len(rows) + 1
            waiting += reversed(box.children)
            step, agreement = _commonest(self._steps(box.rows, box.asked))
            decision, decision_share = _commonest(self._decisions[box.rows])
            asks = step < len(self._features)
            rows.append(
                {
                    "parent": None if box.parent is None else numbers[box.parent],
                    "answer": box.answer,
                    "kind": "ask" if box.children else "cut" if asks or box.is_remainder else "decide",
                    "feature": self._features[step] if asks and not box.is_remainder else None,
                    "decision": self._decision_names[decision],
                    "share": len(box.rows) / len(self._codes),
                    "step_share": agreement,
                    "decision_share": decision_share,
                }
            )
        return pd.DataFrame(rows, pd.RangeIndex(1, len(rows) + 1, name="box")).astype({"parent": "Int64"})

    def _steps(self, rows: Rows, asked: list[int]) -> NDArray[np.intp]:
        """What each case does next: the first feature it asks for beyond these, or else its decision."""
        turns = self._turns[rows].astype(float)
        turns[:, asked] = 0
        turns[turns == 0] = np.inf
        decisions = len(self._features) + self._decisions[rows]
        if not self._features:
            return decisions
        return np.where(turns.min(axis=1) < np.inf, turns.argmin(axis=1), decisions)

    def _branch(self, box: _Box, position: int, feature: int) -> list[_Box]:
        asked = [*box.asked, feature]
        codes = self._codes[box.rows, feature]
        question = self._questions[feature]
        steps = self._steps(box.rows, asked)
        sizes = dict(zip(*(part.tolist() for part in np.unique(codes, return_counts=True)), strict=True))
        usual = {state: _commonest(steps[codes == state])[0] for state in sizes}
        names = {**dict(enumerate(question.labels)), **_NO_VALUE}
        if question.is_binned:
            ranges = [state for state in sizes if state >= 0 and state != question.empty_state]
            if len({usual[state] for state in ranges}) == 1:  # part them by where they end
                usual = {state: _commonest(self._decisions[box.rows[codes == state]])[0] for state in sizes}
            runs = _ranges(ranges, usual, sizes)
            groups = list(zip(_range_names(question, runs), runs, strict=True))
            groups += [(names[state], [state]) for state in sizes if state not in ranges]
        else:
            alike: dict[tuple[int, int | None], list[int]] = {}
            for state, step in usual.items():  # only states that end in one decision can share a box
                alike.setdefault((step, state if step < len(self._features) else None), []).append(state)
            parts = [
                states[start : start + _MOST_NAMES]
                for states in alike.values()
                for start in range(0, len(states), _MOST_NAMES)
            ]
            groups = [(" or ".join(names[state] for state in states), states) for states in parts]
        children = [_Box(box.rows[np.isin(codes, states)], asked, position, name) for name, states in groups]
        if len(children) > _MOST_BRANCHES:
            children.sort(key=lambda child: -len(child.rows))
            rest = np.concatenate([child.rows for child in children[_MOST_BRANCHES - 1 :]])
            children[_MOST_BRANCHES - 1 :] = [_Box(rest, asked, position, "anything else", is_remainder=True)]
        return children


def _ranges(states: list[int], usual: dict[int, int], sizes: dict[int, int]) -> list[list[int]]:
    """Runs of neighbouring states with one usual step. The smallest give way."""
    usual = usual.copy()
    while len(runs := [[*run] for _, run in groupby(states, usual.get)]) > _MOST_RANGES:
        weights = [sum(sizes[state] for state in run) for run in runs]
        smallest = int(np.argmin(weights))
        beside = max(
            (at for at in (smallest - 1, smallest + 1) if 0 <= at < len(runs)), key=weights.__getitem__
        )
        usual.update(dict.fromkeys(runs[smallest], usual[runs[beside][0]]))
    return runs


def _range_names(question: Question, runs: list[list[int]]) -> list[str]:
    edges = [-np.inf, *(question.edges[run[0]] for run in runs[1:]), np.inf]
    return [question.range_label(low, high) for low, high in pairwise(edges)][: len(runs)]


def _commonest(values: NDArray[np.intp]) -> tuple[int, float]:
    counts = np.bincount(values)
    return int(counts.argmax()), float(counts.max() / len(values))
