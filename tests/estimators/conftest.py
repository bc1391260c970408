import pytest

import pgfs
from tests.estimators.tables import patients


@pytest.fixture(scope="package")
def model():
    return pgfs.AcquisitionClassifier(mean_budget=2.5).fit(*patients(900, seed=0))


@pytest.fixture(scope="package")
def fresh():
    return patients(3000, seed=1)
