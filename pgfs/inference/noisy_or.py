"""Posteriors of the diseases in a two-layer noisy-OR network.

Diseases are independent binary roots. A finding is absent only if its leak and each present disease all fail
to cause it, which they do independently. So a negative finding just rescales its diseases' odds, and only the
other readings, the *coupling* ones, make diseases depend on each other.

A disease with one coupling reading merges into that finding's leak. The *shared* diseases are summed out one
by one, into a table of which findings have been caused so far, and a finding leaves the table after its last
disease. That is exact, takes time exponential only in the findings that are in the table at once, and never
subtracts, unlike Quickscore (Heckerman 1989). Where it would take too long, the likeliest shared diseases are
enumerated together, and the rest get belief propagation.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pgfs._compile.kernels import copy, fill, subroutine
from pgfs._compile.linking import by_reference, span
from pgfs._utils.arrays import Flags, Floats, Integers
from pgfs.graphs import Network

ALWAYS_EXACT_READINGS, ALWAYS_EXACT_DISEASES = 15, 20
"""Up to this many coupling readings, or shared diseases, the posterior is exact however long it takes."""
TREE_LINKS = 2000
"""Past this many links, planning a junction tree instead would take long, and most likely fail."""
_MOST_CELLS = 2**ALWAYS_EXACT_DISEASES
_MOST_WORK = 2**23
_TAPE_CELLS = 2**21
_ENUMERATED = 10
_SWEEPS = 8
_TINY = 1e-250
_MOST_BRANCHES = 2000

_READING = np.dtype(
    [
        ("finding", np.int64),
        ("if_absent", np.float64),
        ("if_present", np.float64),
        # Both chances are kept, since one minus the other could round to zero.
        ("uncaused", np.float64),  # by the leak and the diseases outside the table
        ("caused", np.float64),
        (
            "waiting",
            np.int64,
        ),  # its shared diseases that are not yet summed out; -1 once it has left the table
        ("stride", np.int64),  # of its axis in the table, or 0
    ]
)
_DISEASE = np.dtype(
    [
        ("well", np.float64),  # before the coupling readings
        ("ill", np.float64),
        ("links", np.int64),  # to coupling readings
        ("last_link", np.int64),
        ("place", np.int64),  # in the table or its schedule, counting from 1; 0 if it is outside
    ]
)
_LINK = np.dtype(
    [
        ("reading", np.int64),
        ("previous", np.int64),  # the same disease's link to an earlier reading, or -1
        ("stride", np.int64),
        ("message", np.float64),  # the reading's log likelihood ratio for the disease
        ("well", np.float64),  # given all but this reading
        ("ill", np.float64),
        ("uncaused", np.float64),  # by the leak and the finding's earlier links
        ("caused", np.float64),
    ]
)
# A step sums out a disease, or with a stride, a reading. First the table grows from `before` to `cells`.
_STEP = np.dtype([(name, np.int64) for name in ("subject", "stride", "before", "cells")])


@by_reference
class Links(NamedTuple):
    """The network, a row a variable. A disease's own row is a finding that it alone causes, always."""

    bounds: Integers
    diseases: Integers
    strengths: Floats
    leaks: Floats
    present: Integers
    """The position of each row's state "present"."""
    disease_rows: Integers
    log_odds: Floats


@by_reference
class Scratch(NamedTuple):
    readings: np.ndarray
    diseases: np.ndarray
    links: np.ndarray
    steps: np.ndarray
    tables: Floats
    tape: Floats
    """The tables of the forward pass, for the backward pass to read."""
    most_work: int
    """The cells that the exact method may visit."""


def new_scratch(links: Links) -> Scratch:
    rows, diseases = len(links.leaks), len(links.log_odds)
    return Scratch(
        np.empty(rows, _READING),
        np.empty(diseases, _DISEASE),
        np.empty(len(links.diseases), _LINK),
        np.empty(rows + diseases, _STEP),
        np.empty((3, _MOST_CELLS)),
        np.empty(_TAPE_CELLS),
        _MOST_WORK,
    )


def find_links(network: Network, names: Sequence[str]) -> Links | None:
    """Some variables, their parents among them, as a two-layer noisy-OR network; or None."""
    rows = {name: row for row, name in enumerate(names)}
    roots = {name: index for index, name in enumerate(name for name in names if not network.parents(name))}
    parents = [network.parents(name) or (name,) for name in names]
    if any(len(network.states(name)) != 2 for name in names) or not roots.keys() >= set().union(*parents):
        return None
    parts = [_noisy_parameters(network, name) for name in names if name not in roots]
    if any(part is None for part in parts):
        return None
    is_finding = np.array([name not in roots for name in names])
    counts = np.array([len(own) for own in parents])
    diseases = np.array([roots[name] for own in parents for name in own])
    is_arc = is_finding.repeat(counts)
    present = np.ones(len(names), np.int64)
    leaks = np.zeros(len(names))
    chances = np.zeros((len(diseases), 2))
    if parts:
        states, own_leaks, own_chances = zip(*parts, strict=True)
        present[is_finding], leaks[is_finding] = states, own_leaks
        chances[is_arc] = np.concatenate(own_chances)

    # A disease is present in the state that causes more, which must be the same for all of its findings.
    raising, lowering = (
        np.bincount(diseases, more, len(roots)) > 0 for more in (chances > chances[:, ::-1]).T[::-1]
    )
    if (raising & lowering).any():
        return None
    disease_rows = np.array([rows[name] for name in roots])
    present[disease_rows] = ~lowering
    # What a disease causes even while absent is part of the leak.
    least = chances.min(axis=1)
    most = chances.max(axis=1)
    row_of = np.arange(len(names)).repeat(counts)
    priors = np.array([network.table(name) for name in roots])
    with np.errstate(divide="ignore", invalid="ignore"):
        strengths = np.where(is_arc, np.nan_to_num((most - least) / (1 - least)), 1.0)
        leaks += (1 - leaks) * -np.expm1(np.bincount(row_of, np.log1p(-least)))
        log_odds = (np.log(priors[:, 1]) - np.log(priors[:, 0])) * np.where(lowering, -1, 1)
    kept = strengths > 0
    bounds = np.append(0, np.bincount(row_of[kept], minlength=len(names)).cumsum())
    return Links(bounds, diseases[kept], strengths[kept], leaks, present, disease_rows, log_odds)


def _noisy_parameters(network: Network, name: str) -> tuple[int, float, Floats] | None:
    """A finding's state "present", its leak, and by parent and state, the chance of causing it.

    A plain table counts if it is that of a noisy-OR, as it is after saving in a format that has none.
    """
    if (noisy := network.noisy(name)) is not None:
        chances = noisy.parameters[:, 1 - noisy.absent]
        return 1 - noisy.absent, chances[-1], chances[:-1].reshape(-1, 2)
    table = network.table(name)
    for absent in (0, 1):
        uncaused = table[..., absent]
        quiet: Any = np.unravel_index(uncaused.argmax(), uncaused.shape)
        if uncaused[quiet] == 0:
            continue
        each = [uncaused[(*quiet[:axis], slice(None), *quiet[axis + 1 :])] for axis in range(len(quiet))]
        ratios, product = np.array(each) / uncaused[quiet], uncaused[quiet]
        for ratio in ratios:
            product = np.multiply.outer(product, ratio)
        if np.allclose(product, uncaused, rtol=1e-9, atol=1e-15):
            return 1 - absent, table[quiet][1 - absent], 1 - ratios
    return None


def likeliest_diseases(links: Links, log_odds: Floats, likelihoods: Floats) -> tuple[Flags, float]:
    """The diseases' likeliest combination, and the log chance of it and the coupling readings.

    This is a branch and bound. A disease explains less the more others are present, so one that does not pay
    now never will, and the sum of what each would add bounds what all could. That holds unless a reading
    favours absence, or the search runs out of work; then the result is the best found.
    """
    rows = np.flatnonzero(likelihoods[:, 0] != likelihoods[:, 1])
    failures = np.ones((len(log_odds), len(rows)))
    for column, row in enumerate(rows):
        own = slice(links.bounds[row], links.bounds[row + 1])
        failures[links.diseases[own], column] = 1 - links.strengths[own]
    if_absent, if_present = likelihoods[rows].T

    def fit(uncaused: Floats) -> Floats:
        return np.log(np.maximum(if_absent * uncaused + if_present * (1 - uncaused), 1e-300)).sum(axis=-1)

    # Diseases that are likely anyway are present, unless a reading speaks against them.
    is_ill = (log_odds == np.inf) | ((log_odds > 0) & (failures[:, if_absent > if_present] == 1).all(axis=1))
    uncaused = (1 - links.leaks[rows]) * failures[is_ill].prod(axis=0)
    ceiling = np.log(likelihoods[rows].max(axis=1)).sum()
    best, best_score = [], -np.inf
    pending: list[Any] = [(np.inf, [], 0.0, uncaused, np.flatnonzero(~is_ill & (log_odds > -np.inf)))]
    for _ in range(_MOST_BRANCHES):
        while pending and pending[-1][0] <= best_score:
            pending.pop()
        if not pending:
            break
        _, chosen, prior, uncaused, others = pending.pop()
        if (score := prior + fit(uncaused)) > best_score:
            best, best_score = chosen, score
        gains = prior + log_odds[others] + fit(uncaused * failures[others]) - score
        order = np.argsort(gains)[np.count_nonzero(gains <= 0) :]
        others, bounds = others[order], score + gains[order].cumsum()
        bounds = np.minimum(bounds, ceiling + prior + log_odds[others] + log_odds[others].clip(0).sum())
        for at in np.flatnonzero(bounds > best_score).tolist():
            disease = others[at]
            added = [*chosen, disease], prior + log_odds[disease], uncaused * failures[disease]
            pending.append((bounds[at], *added, others[:at]))
    is_ill[best] = True
    log_prior = -np.logaddexp(0, np.where(is_ill, -log_odds, log_odds)).sum()
    return is_ill, float(log_prior + fit((1 - links.leaks[rows]) * failures[is_ill].prod(axis=0)))


@subroutine
def probabilities(log_odds: float) -> tuple[float, float]:
    """The chances of being well and ill. Neither rounds to zero unless it is zero."""
    odds = np.exp(-abs(log_odds))
    rare = max(odds, _TINY) / (1 + odds) if abs(log_odds) < np.inf else 0.0
    return (rare, 1 - rare) if log_odds > 0 else (1 - rare, rare)


@subroutine
def infer(
    links: Links, scratch: Scratch, log_odds: Floats, likelihoods: Floats, posterior: Floats
) -> tuple[float, int]:
    """Fill `posterior` with the diseases' log odds, given the rows whose two `likelihoods` differ.

    Returns the log likelihood of those readings, which is NaN if the result is approximate and -inf if they
    are impossible; and roughly the nanoseconds taken.
    """
    count, linked, is_possible = _gather(links, scratch, log_odds, likelihoods)
    if not is_possible:
        return -np.inf, 0
    readings = span(scratch.readings, 0, count)
    work = 15 * len(log_odds) + len(likelihoods) + 60 * linked
    steps, cells = _schedule(links, scratch, readings)
    shared = 0
    for disease in scratch.diseases:
        shared += disease.links > 1
    if steps >= 0 and (shared > ALWAYS_EXACT_DISEASES or cells <= count << shared):
        copy(log_odds, posterior)
        log_likelihood = _sum_out(links, scratch, readings, span(scratch.steps, 0, steps), posterior)
        if log_likelihood > -np.inf:  # unless it underflowed
            return log_likelihood, work + 6 * cells
    copy(log_odds, posterior)
    if shared <= ALWAYS_EXACT_DISEASES:
        return _enumerate(links, scratch, readings, shared, 1, posterior), work + (4 * count << shared)
    for width in (0, _ENUMERATED):  # plain propagation finds the likeliest diseases
        _enumerate(links, scratch, readings, width, _SWEEPS, posterior)
    return np.nan, _SWEEPS * (2 * work + (4 * count << _ENUMERATED))


@subroutine
def _gather(links: Links, scratch: Scratch, log_odds: Floats, likelihoods: Floats) -> tuple[int, int, bool]:
    """List the coupling readings, and chain each disease's links to them. Counts both."""
    for index in range(len(log_odds)):
        disease = scratch.diseases[index]
        disease.links, disease.last_link, disease.place = 0, -1, 0
    count, linked, is_possible = 0, 0, True
    for row in range(len(likelihoods)):
        if likelihoods[row, 0] == likelihoods[row, 1]:
            continue
        reading, has_cause = scratch.readings[count], links.leaks[row] > 0
        reading.finding, reading.if_absent, reading.if_present = row, likelihoods[row, 0], likelihoods[row, 1]
        for at in range(links.bounds[row], links.bounds[row + 1]):
            link, disease = scratch.links[at], scratch.diseases[links.diseases[at]]
            disease.well, disease.ill = probabilities(log_odds[links.diseases[at]])
            link.reading, link.previous, link.message = count, disease.last_link, 0.0
            disease.links += disease.well * disease.ill > 0  # a certain disease couples nothing
            disease.last_link, has_cause, linked = at, has_cause or disease.ill > 0, linked + 1
        count = count + 1
        is_possible = is_possible and (has_cause or reading.if_absent > 0)
    return count, linked, is_possible


@subroutine
def _schedule(links: Links, scratch: Scratch, readings: np.ndarray) -> tuple[int, int]:
    """Order the steps to keep the table small. Counts them, or gives -1 if it is not, and their cells."""
    for reading in readings:
        reading.waiting, reading.stride = 0, 0
        for at in range(links.bounds[reading.finding], links.bounds[reading.finding + 1]):
            reading.waiting += scratch.diseases[links.diseases[at]].links > 1
    steps, cells, work = 0, 1, 0
    for _ in range(len(readings)):
        chosen, least = 0, np.inf
        for index in range(len(readings)):
            rank = readings[index].waiting + (0.0 if readings[index].stride else 1e9)
            if readings[index].waiting >= 0 and rank < least:
                chosen, least = index, rank
        leaving = readings[chosen]
        for own in range(links.bounds[leaving.finding], links.bounds[leaving.finding + 1]):
            disease, step = scratch.diseases[links.diseases[own]], scratch.steps[steps]
            if disease.links < 2 or disease.place:
                continue
            step.subject, step.stride, step.before, at = links.diseases[own], 0, cells, disease.last_link
            while at >= 0 and cells <= _MOST_CELLS:
                reading = readings[scratch.links[at].reading]
                if not reading.stride:
                    reading.stride, cells = cells, 2 * cells
                reading.waiting -= 1
                scratch.links[at].stride, at = reading.stride, scratch.links[at].previous
            steps, work = steps + 1, work + cells
            step.cells, disease.place = cells, steps
            if cells > _MOST_CELLS or (work > scratch.most_work and len(readings) > ALWAYS_EXACT_READINGS):
                return -1, work
        step = scratch.steps[steps]
        step.subject, step.before = chosen, cells
        if not leaving.stride:  # it shares no disease, so the table is empty
            leaving.stride, cells = cells, 2 * cells
        step.stride, step.cells = leaving.stride, cells
        for reading in readings:
            reading.stride //= 2 if reading.stride > step.stride else 1
        steps, cells, leaving.waiting, leaving.stride = steps + 1, cells // 2, -1, 0
    return steps, work


@subroutine
def _merge_into_leak(links: Links, scratch: Scratch, reading: np.record, posterior: Floats) -> None:
    """Work out the chance that a finding is caused by its leak or a disease outside the table."""
    uncaused, caused = 1 - links.leaks[reading.finding], links.leaks[reading.finding]
    for at in range(links.bounds[reading.finding], links.bounds[reading.finding + 1]):
        link, strength = scratch.links[at], links.strengths[at]
        if not scratch.diseases[links.diseases[at]].place:
            link.well, link.ill = probabilities(posterior[links.diseases[at]] - link.message)
            link.uncaused, link.caused = uncaused, caused
            caused += uncaused * link.ill * strength
            uncaused *= link.well + link.ill * (1 - strength)
    reading.uncaused, reading.caused = uncaused, caused


@subroutine
def _send(
    links: Links, scratch: Scratch, reading: np.record, uncaused: float, caused: float, posterior: Floats
) -> None:
    """Update a merged finding's diseases outside the table, given the chance that those inside cause it."""
    for at in range(links.bounds[reading.finding + 1] - 1, links.bounds[reading.finding] - 1, -1):
        link, strength = scratch.links[at], links.strengths[at]
        if not scratch.diseases[links.diseases[at]].place:
            absent = uncaused * link.uncaused
            present = caused + uncaused * link.caused
            if_well = reading.if_absent * absent + reading.if_present * present
            if_ill = reading.if_absent * absent * (1 - strength)
            if_ill += reading.if_present * (present + absent * strength)
            message = np.log(max(if_ill, 1e-300) / max(if_well, 1e-300))
            posterior[links.diseases[at]] += message - link.message
            link.message = message
            caused += uncaused * link.ill * strength
            uncaused *= link.well + link.ill * (1 - strength)


@subroutine
def _rescale(table: Floats) -> float:
    total = 0.0
    for cell in range(len(table)):
        total += table[cell]
    for cell in range(len(table)):
        table[cell] /= max(total, 1e-300)
    return total


@subroutine
def _dot(first: Floats, second: Floats) -> float:
    total = 0.0
    for cell in range(len(first)):
        total += first[cell] * second[cell]
    return total


@subroutine
def _cause(links: Links, scratch: Scratch, index: int, table: Floats, is_forward: bool) -> Floats:
    """A copy of a table after a present disease has had its chance to cause each finding, or before."""
    caused = span(scratch.tables[2], 0, len(table))
    at = scratch.diseases[index].last_link
    copy(table, caused)
    while at >= 0:
        stride, strength = np.uint64(scratch.links[at].stride), links.strengths[at]
        onward, back = (strength, 0.0) if is_forward else (0.0, strength)
        for half in range(np.uint64(len(table) // 2)):
            cell = _with_axis(np.uint64(half), stride)
            off, on = caused[cell], caused[cell + stride]
            caused[cell], caused[cell + stride] = (1 - strength) * off + back * on, on + onward * off
        at = scratch.links[at].previous
    return caused


@subroutine
def _with_axis(cell: np.uint64, stride: np.uint64) -> np.uint64:
    """Where a cell lies once an axis of this stride is put in, at that axis's first state."""
    return cell + (cell & ~(stride - np.uint64(1)))


@subroutine
def _mix(disease: np.record, table: Floats, if_ill: Floats) -> None:
    well, ill = disease.well, disease.ill
    for cell in range(len(table)):
        table[cell] = well * table[cell] + ill * if_ill[cell]


@subroutine
def _forward(links: Links, scratch: Scratch, steps: np.ndarray, taped: int) -> tuple[float, int]:
    """Take the steps, taping the tables from step `taped` on. Returns the log mass and the tape's end."""
    scratch.tables[0, 0], log_mass, end = 1.0, 0.0, 0
    for index in range(len(steps)):
        step = steps[index]
        table = span(scratch.tables[0], 0, step.cells)
        stride = np.uint64(step.stride)
        fill(span(table, step.before, step.cells), 0.0)
        if index >= taped:
            copy(table, span(scratch.tape, end, end + step.cells))
            end += step.cells
        if not stride:
            _mix(scratch.diseases[step.subject], table, _cause(links, scratch, step.subject, table, True))
            continue
        reading = scratch.readings[step.subject]
        if_uncaused = reading.if_absent * reading.uncaused + reading.if_present * reading.caused
        for half in range(step.cells // 2):
            cell = _with_axis(np.uint64(half), stride)
            table[half] = if_uncaused * table[cell] + reading.if_present * table[cell + stride]
        log_mass += np.log(_rescale(span(table, 0, step.cells // 2)))
    return log_mass, end


@subroutine
def _backward(links: Links, scratch: Scratch, step: np.record, table: Floats, posterior: Floats) -> None:
    """Take a step back. `scratch.tables[1]` holds the likelihood of the later readings, for each cell."""
    later, stride = span(scratch.tables[1], 0, step.cells), np.uint64(step.stride)
    if not stride:
        if_ill = _cause(links, scratch, step.subject, later, False)
        posterior[step.subject] += np.log(_dot(table, if_ill)) - np.log(_dot(table, later))
        _mix(scratch.diseases[step.subject], later, if_ill)
        return
    reading, uncaused, caused = scratch.readings[step.subject], 0.0, 0.0
    if_uncaused = reading.if_absent * reading.uncaused + reading.if_present * reading.caused
    for half in range(step.cells // 2 - 1, -1, -1):
        cell, weight = _with_axis(np.uint64(half), stride), later[half]
        uncaused = uncaused + weight * table[cell]
        caused = caused + weight * table[cell + stride]
        later[cell], later[cell + stride] = if_uncaused * weight, reading.if_present * weight
    _rescale(later)
    _send(links, scratch, reading, uncaused / (uncaused + caused), caused / (uncaused + caused), posterior)


@subroutine
def _sum_out(
    links: Links, scratch: Scratch, readings: np.ndarray, steps: np.ndarray, posterior: Floats
) -> float:
    """If the tape cannot hold every table, the forward pass is repeated for the earlier ones."""
    for reading in readings:
        _merge_into_leak(links, scratch, reading, posterior)
    scratch.tables[1, 0], stop, log_likelihood = 1.0, len(steps), 0.0
    while stop > 0:
        start, room = stop, len(scratch.tape)
        while start > 0 and steps[start - 1].cells <= room:
            start, room = start - 1, room - steps[start - 1].cells
        log_mass, end = _forward(links, scratch, span(steps, 0, stop), start)
        if log_mass == -np.inf:
            return log_mass
        for index in range(stop - 1, start - 1, -1):
            end -= steps[index].cells
            _backward(
                links, scratch, steps[index], span(scratch.tape, end, end + steps[index].cells), posterior
            )
        stop, log_likelihood = start, log_mass if stop == len(steps) else log_likelihood
    return log_likelihood


@subroutine
def _enumerate(
    links: Links, scratch: Scratch, readings: np.ndarray, width: int, sweeps: int, posterior: Floats
) -> float:
    """Enumerate the likeliest shared diseases and propagate to the rest. Returns the log likelihood."""
    for disease in scratch.diseases:
        disease.place = 0
    enumerated, log_likelihood = span(scratch.steps, 0, width), 0.0
    _pick_likeliest(scratch, enumerated, posterior)
    for _ in range(sweeps):
        log_likelihood = _sweep(links, scratch, readings, enumerated, posterior)
    for place in range(len(enumerated)):
        well, ill = 0.0, 0.0
        for cell in range(1 << len(enumerated)):
            mass = scratch.tables[0, cell]
            well, ill = (well, ill + mass) if cell >> place & 1 else (well + mass, ill)
        posterior[enumerated[place].subject] = np.log(ill) - np.log(well)
    return log_likelihood


@subroutine
def _pick_likeliest(scratch: Scratch, enumerated: np.ndarray, posterior: Floats) -> None:
    for place in range(len(enumerated)):
        best = -1
        for index in range(len(posterior)):
            is_free = scratch.diseases[index].links > 1 and not scratch.diseases[index].place
            best = index if is_free and (best < 0 or posterior[index] > posterior[best]) else best
        enumerated[place].subject, scratch.diseases[best].place = best, place + 1


@subroutine
def _sweep(
    links: Links, scratch: Scratch, readings: np.ndarray, enumerated: np.ndarray, posterior: Floats
) -> float:
    """Tabulate the enumerated diseases' joint posterior, and update the others. Returns its log mass."""
    joint, log_mass = span(scratch.tables[0], 0, 1 << len(enumerated)), 0.0
    joint[0] = 1.0
    for place in range(len(enumerated)):
        disease = scratch.diseases[enumerated[place].subject]
        for cell in range(1 << place):
            joint[cell], joint[cell + (1 << place)] = joint[cell] * disease.well, joint[cell] * disease.ill
    for reading in readings:
        _merge_into_leak(links, scratch, reading, posterior)
        _, likelihood = _tabulate_reading(links, scratch, reading, len(enumerated))
        for cell in range(len(joint)):
            joint[cell] *= likelihood[cell]
        log_mass += np.log(_rescale(joint))
    for reading in readings:
        quiet, likelihood = _tabulate_reading(links, scratch, reading, len(enumerated))
        uncaused, caused = 0.0, 0.0
        for cell in range(len(joint)):
            others = joint[cell] / likelihood[cell]
            uncaused = uncaused + others * quiet[cell]
            caused = caused + others * (1 - quiet[cell])
        _merge_into_leak(links, scratch, reading, posterior)
        _send(
            links, scratch, reading, uncaused / (uncaused + caused), caused / (uncaused + caused), posterior
        )
    return log_mass


@subroutine
def _tabulate_reading(
    links: Links, scratch: Scratch, reading: np.record, width: int
) -> tuple[Floats, Floats]:
    """By the enumerated diseases' states: the chance that none causes a finding, and its likelihood."""
    quiet = span(scratch.tables[1], 0, 1 << width)
    likelihood = span(scratch.tables[2], 0, 1 << width)
    failures = span(scratch.tape, 0, width + 1)
    fill(failures, 1.0)
    for at in range(links.bounds[reading.finding], links.bounds[reading.finding + 1]):
        failures[scratch.diseases[links.diseases[at]].place] = 1 - links.strengths[at]
    quiet[0] = 1.0
    for place in range(width):
        lower = span(quiet, 0, 1 << place)
        upper = span(quiet, 1 << place, 2 << place)
        failure = failures[place + 1]
        for cell in range(len(lower)):
            upper[cell] = lower[cell] * failure
    if_absent = reading.if_absent
    if_present = reading.if_present
    uncaused = reading.uncaused
    caused = reading.caused
    for cell in range(len(quiet)):
        present = caused + uncaused * (1 - quiet[cell])
        likelihood[cell] = max(if_absent * uncaused * quiet[cell] + if_present * present, 1e-300)
    return quiet, likelihood
