import numpy as np
import pandas as pd
import pytest
import septum
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

EXPECTED_FAILURES = {
    "check_all_zero_sample_weights_error": "it has 20 coordinates, and CLUE takes at most 10",
    "check_sample_weight_equivalence_on_dense_data": (
        "a point's own weight counts in full, but a copy of it counts as a neighbour, for `neighbour_weight`"
    ),
}


def test_it_passes_the_checks_of_scikit_learn():
    results = check_estimator(septum.CLUE(), expected_failed_checks=EXPECTED_FAILURES, on_skip=None)
    assert {own["check_name"] for own in results if own["status"] == "xfail"} == set(EXPECTED_FAILURES)


def test_it_gives_what_the_workflow_does(points):
    X = np.stack([points["x"], points["y"]], 1)
    batch = np.arange(len(X)) % 2
    expected = septum.run("clue", {**points, "batch": batch}, dc=1, rhoc=20, dm=2, summary=True)
    for form in (X, np.asfortranarray(X, "f8"), pd.DataFrame(X, columns=["energy", "event"])):
        clue = septum.CLUE(dc=1, rhoc=20, dm=2, summary=True)
        labels = clue.fit_predict(form, sample_weight=points["weight"], batch=batch)
        assert labels.tobytes() == expected["points"]["cluster_id"].tobytes()
        assert clue.n_clusters_ == labels.max() + 1 == len(clue.cluster_centers_)
        assert (clue.cluster_centers_[:, 1] == expected["clusters"]["y"]).all()
        assert (clue.cluster_sizes_ == np.bincount(labels[labels >= 0])).all()


def test_it_is_a_step_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), septum.CLUE(rhoc=1.2))
    assert pipeline.fit_predict([[0], [1], [1000], [1001]]).tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("X", "words"), [([1.0, 2.0], "2D"), ([[np.inf]], "row 1.*inf"), (np.zeros((2, 11)), "11"), ([["a"]], "string")]
)
def test_wrong_points_raise_an_error_of_septum(X, words):
    with pytest.raises(septum.Error, match=words):
        septum.CLUE().fit(X)


def test_an_absent_attribute_says_what_sets_it():
    clue = septum.CLUE(rhoc=1, summary=True)
    with pytest.raises(septum.Error, match="`n_clusters_`.*`fit`"):
        _ = clue.n_clusters_
    assert clue.fit([[0.0]]).cluster_sizes_.tolist() == [1]

    clue.set_params(summary=False).fit([[0.0], [9.0]])
    for name in ("cluster_centers_", "cluster_sizes_", "cluster_weights_"):
        assert not hasattr(clue, name)
        with pytest.raises(septum.Error, match=f"`{name}`.*summary=True"):
            getattr(clue, name)
