"""Choose survey questions to add to age, when some kinds of people were sampled far more than others."""

import numpy as np
import pandas as pd

import pgfs

random = np.random.default_rng(0)
X = pd.DataFrame(random.normal(size=(4000, 5)), columns=["age", "years_worked", "commute", "rent", "height"])
X["years_worked"] = X["age"] + random.normal(0, 0.2, len(X))

# Most respondents live in a city, where rent matters. Most of the population does not.
in_city = random.random(len(X)) < 0.8
y = 2 * X["age"] + 1.5 * np.where(in_city, X["rent"], X["commute"]) + random.normal(size=len(X)) > 0
weights = np.where(in_city, 0.2 / 0.8, 0.8 / 0.2)

selector = pgfs.FilterSelector("jmi", k=2, keep=["age"])
print("for the sample:    ", selector.fit(X, y).selected_)
print("for the population:", selector.fit(X, y, sample_weight=weights).selected_)
