"""Keep a production model, and buy its inputs only until its answer is settled."""

from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pgfs

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
past, new, outcomes, _ = train_test_split(X, y, random_state=0)
production = make_pipeline(StandardScaler(), LogisticRegression()).fit(past, outcomes)

# The target is that model's answer, so rows with no known outcome would serve too.
model = pgfs.AcquisitionClassifier(confidence=0.99).fit(past, production.predict(past))

batch = model.acquire_many(new)
print(f"Inputs bought: {batch.costs.mean():.1f} of {X.shape[1]}")
print(f"Same answer as the production model: {(batch.decisions == production.predict(new)).mean():.1%}")
