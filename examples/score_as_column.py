"""Use a production model's score on the free columns as a column, and let pgfs decide what else to buy."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

import pgfs

# Made-up loans: twenty free columns from the application, and two paid lookups.
rng = np.random.default_rng(0)
free = pd.DataFrame(rng.normal(size=(6000, 20))).add_prefix("form ")
paid = pd.DataFrame({"bureau": rng.normal(size=6000), "bank": rng.normal(size=6000)})
bad = rng.logistic(size=6000) < 0.3 * free.sum(axis=1) + 1.5 * paid["bureau"] + 0.8 * paid["bank"] - 1.5
past, new = slice(0, 2000), slice(2000, None)
prices, error_cost = {"score": 0, "bureau": 4, "bank": 6}, {True: 300, False: 100}

production = LogisticRegression().fit(free[past], bad[past])
# A score on its own training rows would flatter the model, so those are scored out of fold.
past_scores = cross_val_predict(production, free[past], bad[past], method="decision_function")
rows = paid.assign(score=np.append(past_scores, production.decision_function(free[new])))

model = pgfs.AcquisitionClassifier(prices, error_cost=error_cost).fit(rows[past], bad[past])
batch = model.acquire_many(rows[new])


def total(bills, refused):
    return np.mean(bills + np.where(refused == bad[new], 0, bad[new].map(error_cost)))


# A cascade buys both lookups for the middle half of the scores, and refuses at a risk of one in four.
low, high = np.quantile(past_scores, [0.25, 0.75])
in_doubt = rows["score"][new].between(low, high)
second = LogisticRegression().fit(rows[past], bad[past]).predict_proba(rows[new])[:, 1]
risks = np.where(in_doubt, second, production.predict_proba(free[new])[:, 1])

print(f"Bill plus errors, a loan: cascade {total(10 * in_doubt, risks > 0.25):.1f}")
print(f"Bill plus errors, a loan: pgfs    {total(batch.costs, batch.decisions):.1f}")
