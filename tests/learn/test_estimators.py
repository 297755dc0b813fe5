"""The public estimators under scikit-learn's own checks."""

import pytest
from sklearn.utils import estimator_checks

from hwsweep import Ensemble, MinimalCounterSet

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def small_models(monkeypatch):
    """The checks fit hundreds of times, and test conventions that no model's size bears on."""
    monkeypatch.setattr("hwsweep.learn.members._STEPS", 1)
    monkeypatch.setattr("hwsweep.learn.members._QUICK_STEPS", 1)
    monkeypatch.setattr("hwsweep.learn.subsets.identifying._FEWEST_TREES", 5)
    monkeypatch.setattr("hwsweep.learn.subsets.identifying._FOLDS", 3)


@estimator_checks.parametrize_with_checks([Ensemble(), MinimalCounterSet()])
def test_the_common_checks_pass(estimator, check, monkeypatch):
    # Without it, the check of array API dispatch skips itself.
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


@pytest.mark.parametrize(
    ("estimator", "check"),
    [
        (Ensemble, estimator_checks.check_dataframe_column_names_consistency),
        (MinimalCounterSet, estimator_checks.check_dataframe_column_names_consistency),
        (MinimalCounterSet, estimator_checks.check_transformer_get_feature_names_out),
        (MinimalCounterSet, estimator_checks.check_transformer_get_feature_names_out_pandas),
        (MinimalCounterSet, estimator_checks.check_set_output_transform_pandas),
    ],
)
# The last check fits on named columns and transforms unnamed ones, and the other way round.
@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_the_checks_of_column_names_pass(estimator, check):
    """The common checks leave these out, and users give both estimators DataFrames."""
    check(estimator.__name__, estimator())
