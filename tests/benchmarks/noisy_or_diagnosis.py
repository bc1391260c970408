"""Diagnosis on a noisy-OR network of QMR-DT's size, beside the yardstick's policy and its exact posteriors.

python tests/benchmarks/noisy_or_diagnosis.py SHARED_FOLDER [questions | errors]
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import resource
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import pgfs
from pgfs.inference.belief import note_at

CASES, MORE_CASES, QUESTIONS = 200, 300, 20
CHECKED, POSITIVES, NEGATIVES = 30, 19, 30


def as_network(clinic):
    findings, diseases = np.nonzero(clinic.strengths)
    links = pd.DataFrame(
        {"disease": diseases, "finding": findings, "strength": clinic.strengths[findings, diseases]}
    )
    links["disease"], links["finding"] = (
        "d" + links["disease"].astype(str),
        "f" + links["finding"].astype(str),
    )
    priors = {f"d{index}": prior for index, prior in enumerate(clinic.priors)}
    return pgfs.Network.from_links(
        links, priors, {f"f{index}": leak for index, leak in enumerate(clinic.leaks)}
    )


def illness(posterior, count):
    return posterior[:, "yes"][[f"d{index}" for index in range(count)]].to_numpy()


def question(acquirer, shown, complaint):
    return acquirer.acquire(lambda name: "yes" if shown[int(name[1:])] else "no", {f"f{complaint}": "yes"})


def timed(work):
    start = time.process_time()
    return work(), time.process_time() - start


def questions(clinic):
    def build():
        network = as_network(clinic)
        return pgfs.Acquirer(network, network.targets, budget=QUESTIONS, aim="most")

    question(build(), *clinic.patients(1)[0][1:])  # loads the kernels
    acquirer, building = timed(build)
    print(
        "| Patients | Misjudged a case, yardstick | pgfs | A step, yardstick | pgfs | Times faster |\n"
        + "|---" * 6
        + "|"
    )
    for label, patients in [
        ("its own", clinic.patients(CASES)),
        ("others", clinic.patients(MORE_CASES, seed=2)),
    ]:
        theirs, peer = timed(lambda: [clinic.question(*patient[1:]) for patient in patients])  # noqa: B023
        results, own = timed(lambda: [question(acquirer, *patient[1:]) for patient in patients])  # noqa: B023
        ours = [illness(result.posterior, len(clinic.priors)) for result in results]
        truth, steps = np.array([patient[0] for patient in patients]), len(patients) * QUESTIONS
        wrong = [(truth != (np.array(each) > 0.5)).sum(axis=1).mean() for each in (theirs, ours)]
        print(
            f"| {len(patients):,} {label} | {wrong[0]:.2f} | {wrong[1]:.2f} | {1e3 * peer / steps:.2f} ms "
            f"| {1e3 * own / steps:.2f} ms | {peer / own:.1f} |",
            flush=True,
        )
        del results
    cases = building / peer * len(patients)
    print(f"\n- Building takes {building:.2f} s, as long as {cases:.0f} of the yardstick's cases.")
    print(f"- The whole process peaks at {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3:.0f} MB.")


def errors(clinic):
    """The approximation, forced on evidence for which the exact method, given time, can check it."""
    network, rng = as_network(clinic), np.random.default_rng(0)
    model = pgfs.Acquirer(network, network.targets, budget=1, aim="most").model
    shown = [patient[1] for patient in clinic.patients(400, seed=3)]
    evidence = {
        "One patient": shown[:200],
        "Five patients together": np.reshape(shown, (-1, 5, len(shown[0]))).any(axis=1),
    }
    print(
        "| Findings of | Cases | A case's largest error, mean | Worst | Diseases judged otherwise |\n"
        + "|---" * 5
        + "|"
    )
    for label, cases in evidence.items():
        pairs = []
        for case in [case for case in cases if case.sum() >= POSITIVES][:CHECKED]:
            positive, negative = rng.permutation(np.flatnonzero(case)), rng.permutation(np.flatnonzero(~case))
            known = {f"f{at}": int(case[at]) for at in [*negative[:NEGATIVES], *positive[:POSITIVES]]}
            rough, exact = (posterior_within(model, known, work) for work in (0, 2**40))
            if rough[1] and not exact[1]:
                pairs.append((rough[0], exact[0]))
        rough, exact = np.moveaxis(pairs, 1, 0)
        largest, otherwise = np.abs(rough - exact).max(axis=1), ((rough > 0.5) != (exact > 0.5)).sum() // 2
        print(f"| {label} | {len(pairs)} | {largest.mean():.1g} | {largest.max():.1g} | {otherwise} |")


def posterior_within(model, known, work):
    """The posterior if the exact method may do this much work, and whether it is approximate."""
    belief = model.open({}, 1)[0]
    for count, (name, state) in enumerate(known.items(), start=1):
        belief = belief._replace(
            scratch=belief.scratch._replace(most_work=work if count == len(known) else 0)
        )
        model.weigh(belief, model._rows[name], np.eye(2)[state])
    return belief.posterior[0].copy(), bool(note_at(belief, 0))


def main(shared, part="questions"):
    sys.path.insert(0, str(shared / "yardsticks"))
    from noisy_or import Clinic

    {"questions": questions, "errors": errors}[part](Clinic.generate())


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
