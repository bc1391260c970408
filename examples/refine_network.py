"""Correct an expert's guesses with records that have gaps, by expectation maximisation."""

import numpy as np

import pgfs

NO_YES = ["no", "yes"]


def clinic(prevalence, swab_misses):
    return pgfs.Network.from_tables(
        {
            "flu": (NO_YES, [], [1 - prevalence, prevalence]),
            "inflammation": (NO_YES, ["flu"], [[0.9, 0.1], [0.1, 0.9]]),
            "fever": (NO_YES, ["inflammation"], [[0.95, 0.05], [0.2, 0.8]]),
            "aches": (NO_YES, ["inflammation"], [[0.8, 0.2], [0.3, 0.7]]),
            "swab": (NO_YES, ["flu"], [[0.98, 0.02], [swab_misses, 1 - swab_misses]]),
        }
    )


truth, expert = clinic(prevalence=0.25, swab_misses=0.3), clinic(prevalence=0.1, swab_misses=0.05)

# Nobody records the inflammation, some cells are empty, and few without a fever get a diagnosis.
rng = np.random.default_rng(1)
records = truth.sample(2000, random_state=0).drop(columns="inflammation")
records.loc[(records["fever"] == "no") & (rng.random(len(records)) < 0.8), "flu"] = None
records[["aches", "swab"]] = records[["aches", "swab"]].mask(rng.random((len(records), 2)) < 0.2)
print(f"Flu among the diagnosed: {(records['flu'].dropna() == 'yes').mean():.2f}\n")

learned = pgfs.learn_network(records, "flu", structure=expert, prior_rows=20)
print("         P(flu)  P(flu | fever, negative swab)")
for name, network in {"expert": expert, "learned": learned, "truth": truth}.items():
    belief = pgfs.posterior(network, "flu", {"fever": "yes", "swab": "no"})["yes"]
    print(f"{name:<8} {network.table('flu')[1]:.2f}    {belief:.2f}")
