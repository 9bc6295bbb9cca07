import pytest

import jelicit as je
from jelicit.readers import read_judgements, read_proportions


@pytest.mark.parametrize(
    ("name", "options", "count"),
    [
        ("tristan_proportions.csv", {}, 72),
        ("modcmfitr_example.csv", {"probs": [0.025, 0.5, 0.975]}, 2),
    ],
)
def test_every_set_of_proportions_is_fitted(name, options, count, shared):
    panels = read_proportions(shared / "data/judgements" / name, **options).panels
    assert sum(je.fit_dirichlet(panel.judgements).ok.sum() for panel in panels) == count


@pytest.mark.parametrize(
    ("name", "count", "failures"),
    [
        pytest.param("replicats_idea_three_point.csv", 1250, 4, marks=pytest.mark.slow),
        ("elicitr_four_point_synthetic.csv", 18, 6),
        pytest.param("shelf_layout_chips.csv", 2, 0, marks=pytest.mark.slow),
        pytest.param("shelf_layout_probs.csv", 2, 0, marks=pytest.mark.slow),
        ("shelf_layout_quartiles.csv", 2, 0),
    ],
)
def test_every_quantity_is_fitted_unless_it_states_no_uncertainty(name, count, failures, shared):
    options = {"probs": [0.05, 0.5, 0.95]} if "_point" in name else {}
    table = read_judgements(shared / "data/judgements" / name, errors="keep", **options)
    fits = je.fit_distributions(table.judgements)
    failed = [answer for answer in table.answers if answer.problem]
    failed += [answer for answer, ok in zip(table.usable, fits.ok, strict=True) if not ok]
    assert (len(table.answers), len(failed)) == (count, failures)
    assert all(len(set(answer.values)) <= 1 for answer in failed)
    assert all("no uncertainty" in reason for reason in fits.reason[~fits.ok])
