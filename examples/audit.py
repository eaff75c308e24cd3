"""Audits a made-up hiring model, blocks it, and prices a remedy: python examples/audit.py"""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression

import mlci
from mlci import behaviour, fairness, metrics, remedies


def applicants(count: int, seed: int) -> pd.DataFrame:
    """Skill is the same in both groups, but referrals come more easily to one."""
    random = np.random.default_rng(seed)
    group, skill = random.choice(["a", "b"], count, p=[0.7, 0.3]), random.normal(size=count)
    return pd.DataFrame(
        {
            "group": group,
            "test": skill + random.normal(0, 0.6, count),
            "referrals": random.poisson(np.exp(0.5 * skill + (group == "a"))),
            "did_well": skill + random.normal(0, 0.3, count) > 0.5,
        }
    )


train = applicants(10_000, seed=0)
model = mlci.Model(LogisticRegression().fit(train[["test", "referrals"]], train["did_well"]))
validation = mlci.Data(applicants(20_000, seed=1), label="did_well")

hiring = mlci.Suite(
    validation,
    model=model,
    checks=[
        metrics.accuracy() >= 0.8,
        behaviour.invariance("group"),  # passes, since the model never sees the group
        (behaviour.proxies("group") <= 0.7).warn(),
        fairness.equal_opportunity(by="group") <= 0.05,
    ],
)

print(fairness.audit(validation, by="group", model=model), end="\n\n")
print(hiring.run(), end="\n\n")
print(remedies.thresholds(validation, by="group", model=model))
