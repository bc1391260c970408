"""Shorten a 30-item questionnaire: ask each person only the items that pin down their total."""

import numpy as np
import pandas as pd

import pgfs

# Made-up answers from 0 to 4. Each item tells most about people near its own level of the trait.
rng = np.random.default_rng(0)
trait, levels = rng.normal(size=(1600, 1)), np.linspace(-1.8, 1.8, 30)
answers = pd.DataFrame(np.clip(np.round(2 + 2 * (trait - levels) + rng.normal(0, 0.7, (1600, 30))), 0, 4))
answers.columns = [f"item {number}" for number in range(1, 31)]
total = answers.sum(axis=1).rename("total")

model = pgfs.AcquisitionRegressor(precision=6).fit(answers[:1000], total[:1000])
print(model.acquire(answers.iloc[-1]))

batch, truth = model.acquire_many(answers[1000:]), total[1000:]
intervals = batch.intervals(0.9)
print(f"\nItems a person: {batch.costs.mean():.1f} of 30")
print(f"Error in the total: {np.sqrt(np.mean((batch.decisions - truth) ** 2)):.1f} points of 120")
print(f"Totals inside their 90% interval: {truth.between(intervals['low'], intervals['high']).mean():.0%}")
