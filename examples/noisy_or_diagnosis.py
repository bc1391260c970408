"""Question a patient on a noisy-OR network of 200 diseases and 1,500 findings."""

import numpy as np
import pandas as pd

import pgfs

# An invented knowledge base: which disease causes which finding, and how often.
rng = np.random.default_rng(0)
diseases, findings = [f"disease {k}" for k in range(200)], [f"finding {k}" for k in range(1500)]
links = pd.DataFrame(
    [
        (disease, finding, rng.choice([0.2, 0.5, 0.8]))
        for finding in findings
        for disease in rng.choice(diseases, rng.integers(1, 20), replace=False)
    ],
    columns=["disease", "finding", "strength"],
)
network = pgfs.Network.from_links(links, priors=dict.fromkeys(diseases, 0.003), leak=0.001)

# Every fifth finding is a laboratory test, and costs as much as four questions.
prices = {finding: 1 if k % 5 else 4 for k, finding in enumerate(findings)}
acquirer = pgfs.Acquirer(network, diseases, prices, budget=25, aim="most")
print(acquirer)

patient = network.do({"disease 7": "yes"}).sample(1, random_state=0).iloc[0]
complaint = next(finding for finding in findings if patient[finding] == "yes")
result = acquirer.acquire(patient, known={complaint: "yes"})
print(result, result.faults(3).round(3), sep="\n\n")
print("The patient has:", ", ".join(disease for disease in diseases if patient[disease] == "yes"))
