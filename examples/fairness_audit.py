"""Which features can join a lending model without carrying the applicant's sex into it?"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import pgfs

random, n = np.random.default_rng(0), 12_000
sex = random.choice(["female", "male"], n)
male = sex == "male"
income = random.normal(40 + 5 * male, 10)
savings, arrears = random.normal(income / 4, 3), random.poisson(1, n)
grade = random.integers(0, 5, n)
motoring = random.random(n) < 0.2 + 0.5 * male
merit = income / 10 + savings / 3 - arrears + grade - 2
applicants = pd.DataFrame(
    {
        "sex": sex,
        "income": income,
        "savings": savings,  # differs by sex, but only through income
        "arrears": arrears,
        "job_code": 10 * grade + male,  # the tens tell of merit, and the last digit of sex
        "magazine": np.where(motoring, "motoring", "gardening"),
        "years_employed": np.where(random.random(n) < 0.3 - 0.25 * male, np.nan, random.gamma(3, 2, n)),
        "approved": random.normal(merit + 2 * motoring) > 7,  # past decisions favoured motorists
    }
)
past, new = applicants[:9000], applicants[9000:]

# Income may differ by sex and still be used. Which other columns tell of sex beyond it?
report = pgfs.audit(past, target="approved", sensitive=["sex"], admissible=["income"])
print(report.table[["verdict", "points", "revealing"]].round(1).to_string())

# Some columns are safe in a coarser form. The trade-off shows what the others would buy, and leak.
print(report.repairs[["form", "points_upper"]].round(1).to_string())
print(report.tradeoff[["added", "accuracy", "auc", "points", "impact_ratio"]].round(2).to_string())
page = Path(tempfile.mkdtemp()) / "audit.html"
report.to_html(page)
print(f"\nThe whole report is in {page}")

# Decisions that use only the usable and repaired columns, and buy two values a case on average.
model = pgfs.AcquisitionClassifier(mean_budget=2, random_state=0)
model.fit(report.transform(past)[:2000], past["approved"][:2000])
outcomes = pgfs.outcomes_by_group(model, report.transform(new), new["approved"], sensitive=new["sex"])
print(outcomes.round(3).to_string())

# A causal graph gives verdicts without any data, and names the path at fault.
graph = pgfs.CausalDAG(
    [("sex", "income"), ("income", "savings"), ("sex", "hobby"), ("hobby", "magazine")], unobserved=["hobby"]
)
print(pgfs.audit(graph, sensitive="sex", admissible="income").table[["verdict", "path"]])
