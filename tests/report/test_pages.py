from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import jelicit as je
from jelicit import report
from tests.plots.conftest import AWKWARD
from tests.report.conftest import Read


@pytest.fixture
def page(tmp_path):
    def page(result, **options):
        report.write_report(result, tmp_path / "page.html", **options)
        return Read(tmp_path / "page.html")

    return page


def test_the_finding_comes_first_and_labels_stay_text(page, prior):
    read = page(prior, title="<u>Outcomes</u>", inputs={"Meeting": "<hr> & more"})
    assert read.parts[:3] == [
        "<u>Outcomes</u>",
        "The Dirichlet is adequate for these judgements.",
        "Dirichlet(16.62, 8.962, 4.798), with n = 30.382 (opt).",
    ]
    assert {*AWKWARD, "<hr> & more", "0.22, 0.3, 0.35"} <= set(read.parts)
    assert read.images == 3
    assert f"numpy {np.__version__}" in read.parts[-1]


def test_a_pool_reports_the_families_it_was_given_and_who_failed(page, crowd):
    panel = crowd.at([0, 3])
    pool = je.pool(panel, [1, 0], family="lognormal")
    read = page(pool)
    assert read.parts[1].startswith(f"The fitted lognormal has median {pool.quantile(0.5):.4g},")
    assert "every quantile is 7" in read.text


def test_a_prior_without_a_verdict_gives_its_means(page):
    read = page(je.DirichletMixture([[1, 3], [1, 1]], categories=["a", "b"]), percent=True)
    assert read.parts[1] == "The expected proportions are a 37.5%, b 62.5%."


def test_an_unconverged_fit_is_the_first_thing_said(page, comparison):
    post = comparison.posterior
    short = replace(post, diagnostics=replace(post.diagnostics, min_ess=1e9), rows=None)
    read = page(replace(comparison, posterior=short), label="wavelength")
    assert read.parts[1] == "The chains did not converge: do not rely on this fit."
    first, last = post.windows().loc[0, ["start", "stop"]]
    assert read.parts[3].startswith("P(any effect) > 0.99")
    assert f"positive for wavelength from {first:.0f} to {last:.0f};" in read.parts[4]
    assert {"Change of β", "Start, 95%"} <= set(read.parts)
    assert {*AWKWARD[:2], f"{comparison.table['conflict'].iloc[1]:.3g}"} <= set(read.parts)


def test_a_study_names_no_winner_by_rounding_error(page, study):
    read = page(study)
    assert read.parts[0] == "<i>Why</i>?"
    assert read.parts[2] == "An error: the best rule is most often opt, in 6 of 6."
    assert read.parts[read.parts.index("shared") + 2] == "error"  # after its range, no rule
    assert "Every rule" in read.parts


def test_a_long_table_counts_what_it_leaves_out():
    frame = pd.DataFrame({"x": np.arange(2003.0), "nothing": np.nan}).rename_axis("<row>")
    html = report.table(frame)
    assert (html.count("<tr>"), "nothing" in html, "<row>" in html) == (2001, False, False)
    assert "3 more rows are not shown" in html


def test_a_refusal_leaves_the_old_page(tmp_path, prior):
    path = tmp_path / "page.html"
    path.write_text("old")
    with pytest.raises(je.JelicitError, match="no report of type list"):
        report.write_report([prior], path)
    with pytest.raises(je.JelicitError, match="Cannot write"):
        report.write_report(prior, tmp_path / "missing" / "page.html")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("page.html", "old")]
