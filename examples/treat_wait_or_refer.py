"""Choose an action and not an illness, with more at stake for some patients than for others."""

import numpy as np
import pandas as pd

import pgfs

network = pgfs.example_network()
utility = pd.DataFrame(
    {"rest": [0, -900, -1500], "tablets": [-120, 100, -1500], "refer": [-200, -150, -100]},
    index=network.states("illness"),
)
acquirer = pgfs.Acquirer(network, "illness", pgfs.example_costs(), utility=utility)

patients = network.sample(5000, random_state=0)
print(acquirer.acquire(patients.iloc[1], known={"rash": pgfs.Likelihood({"yes": 0.7, "no": 0.3})}))

frail = np.random.default_rng(0).random(len(patients)) < 0.2
batch = acquirer.acquire_many(patients, stake=np.where(frail, 5, 1))
print(pd.crosstab(patients["illness"], batch.decisions))
print(batch.costs.groupby(pd.Series(frail, name="frail")).mean())
