"""Write a small file of every stored kind, and what each must open as.

Run it under a release that changes a format, as ``python make.py FOLDER``, and commit the folder,
less the files whose format is unchanged. All experts and curves here are simulated.
"""

import json
import sys
from pathlib import Path

import numpy as np

import jelicit as je
from jelicit.bliss import simulate, simulate_experts, summarise
from jelicit.session import PseudoDataSession, Session

QUARTILES, NAMES = [0.25, 0.5, 0.75], ["Good", "Sequel", "Dead"]
PAPER = [[0.50, 0.55, 0.60], [0.22, 0.30, 0.35], [0.11, 0.15, 0.20]]
ATTRIBUTES = """
values probs weights lower upper rounding labels family parameters ssq status limit_rule df best
reason notes mean sd concentration categories experts n rule n_by_rule adjusted_mean sizes verdict
explanation culprit mean_sum p_value statistic blame imprecision level category_p_values simulations
loss family_p_value chosen_n mass_cut heights widths worst_miss eased conflicts
alpha order log_normaliser n_gaps rows converged bic scalar_names stage outcome subject context
config factors versions
""".split()  # noqa: SIM905


def results():
    """Every kind that has a `save` method, by the name of its file."""
    answers = [[14, 18, 23], [10, 26, 29], [15, 15, 15]]
    judgements = je.Judgements.from_quartiles(answers, lower=10, labels=["Å", "B", "C"])
    fits = je.fit_distributions(judgements, families=["gamma", "t"])
    panel = je.fit_dirichlet([PAPER, [[0.3] * 3] * 3], QUARTILES, NAMES, experts=["A", "B"])
    pair = je.Dirichlet([[8, 3, 2], [2, 6, 5]], NAMES, ["A", "B"])
    data = simulate(n=12, p=10, signal_to_noise=50)
    curves, z = {"near": data.x, "far": data.x[::-1]}, {"dose": np.arange(12.0)}
    short = {"n_intervals": 1, "chains": 2, "max_draws": 20}
    experts = [*simulate_experts(data, 2, 2), je.WindowBelief(0.1, 0.3, [0.4, 0.6, 0.8])]
    known = {"sigma_range": (0.01, 1), "length_range": (0.15, 0.4)}
    return {
        "judgements.json": judgements,
        "beta.json": je.fit_beta(PAPER[0], QUARTILES, weights=[1, 2, 1]),
        "family.json": fits["t"],
        "fits.json": fits,
        "best.json": fits["best"],
        "truncated.json": fits["t"].at(0).truncated(),
        "linear_pool.json": je.pool(fits, [2, 1, 0]),
        "log_pool.json": je.pool(fits, [2, 1, 0], "log"),
        "dirichlet.json": pair,
        "dirichlet_fit.json": panel,
        "evidence.json": panel.evidence,
        "calibration.json": panel[0].calibrate(simulations=19),
        "mixture.json": je.pool_dirichlets(pair, [1, 3]),
        "routed.json": je.dirichlet_from_variance([[0.5, 0.5]] * 2, [0.01, 1.0]),
        "generalised.json": je.GeneralisedDirichlet([20, 2], [45, 1.5], [2, 0, 1], NAMES),
        "generalised_fit.json": panel[0].generalised(),
        "conditional.json": je.generalised_from_conditionals(PAPER[:2], QUARTILES, NAMES),
        "quantile.json": je.fit_distributions(judgements, families="quantile")["quantile"],
        "tilted_fit.json": panel.tilted(),
        "tilted.json": panel[0].tilted().update([3, 1, 0]),
        "tilted_pool.json": je.pool_dirichlets(panel.tilted(), [1, 0]),
        "statistics.nc": summarise(curves, data.y, data.grid, z=z),
        "statistics_of_many.nc": summarise(*simulate(n=2001, p=10)[:3]),
        "bliss.nc": je.fit_bliss(*data[:3], experts=experts, **short, **known),
        "bliss_covariates.nc": je.fit_bliss(curves, data.y, data.grid, z=z, **short),
        "bliss_counts.nc": counts(short),
    }


def counts(short):
    """With groups, a factor, completed ends and a transform."""
    x, y, grid, *_ = simulate(n=24, p=12, family="poisson", group_size=4)
    x[:2, 0] = float("nan")
    z = {"arm": ["a", "b"] * 12, "site": [row // 4 for row in range(24)]}
    design = {"groups": "site", "exposure": 2, "incomplete": "complete", "snv": True}
    return je.fit_bliss(x, y, grid, z=z, **design, **short)


def write_records(folder):
    session = Session(NAMES, folder / "record.json", title="Intensive care", expert="Simulated")
    session.judge("Good", chips=[1, 4, 2], edges=[0.4, 0.5, 0.6, 0.7])
    session.undo()
    for name, values in zip(NAMES, PAPER, strict=True):
        session.judge(name, values, rationale="As in the paper.")
        session.accept(name)
    session.amend(purpose="A test")
    session.note("A remark")
    session.choose_n("max")
    session.insist()
    session.tilt()
    session.undo()
    session.choose_n(30.0)
    session.accept()

    data = simulate(n=12, p=10)
    shown = PseudoDataSession(summarise(*data[:3]), data.x[:2], folder / "pseudo_data.json")
    shown.expect(0, 1.5, 0.8, expert="Simulated", rationale="A high curve")
    shown.feedback(n_intervals=1, chains=2, max_draws=20)
    (folder / ".jelicit.lock").unlink(missing_ok=True)


STUDIES = {
    "study": {
        "title": "A small study",
        "replicates": 4,
        "rules": ["opt", "min"],
        "scores": ["kl", "log_n_rmse"],
        "bias": [0, 0.1, 0],
        "noise": 0.05,
        "factors": {
            "truth": {
                "plain": [17, 9, 5],
                "mixed": {"family": "mixture", "concentration": [[8, 3, 2], [2, 6, 5]]},
            },
            "error": {"rounded": {"rounding": 0.01, "overconfidence": 2}},
        },
    },
    "bliss_study": {
        "kind": "bliss",
        "replicates": 2,
        "rules": ["none", "capped"],
        "scores": ["beta_rmse"],
        "n": 12,
        "p": 10,
        "n_intervals": 1,
        "max_draws": 20,
        "factors": {"certainty": [1]},
    },
}


def contents(result):
    """What a user can read from a result, through names that the manual gives."""
    found = {name: getattr(result, name) for name in ATTRIBUTES if hasattr(type(result), name)}
    found |= {name: vars(result)[name] for name in ATTRIBUTES if name in vars(result)}
    found = {name: value for name, value in found.items() if not callable(value)}
    found["type"] = type(result).__name__
    if hasattr(result, "quantile"):
        found["quantiles"] = result.quantile([0.1, 0.5])
    if hasattr(result, "to_frame"):
        found["frame"] = result.to_frame().reset_index().to_dict("list")
    if hasattr(result, "entries"):
        found["entries"] = [(e.time, e.kind, e.details, e.undone) for e in result.entries]
    if isinstance(result, Session):
        found["prior"] = result.prior.concentration
    if isinstance(result, PseudoDataSession):
        found["observed"] = contents(result.observed)
        found["experts"] = [vars(expert) for expert in result.experts]
    if isinstance(result, je.BlissPosterior):
        found["findings"] = result.to_dict()
        if result.group_draws:
            x = [[float("nan"), *(value**0.5 for value in range(11))]]
            found["prediction"] = result.predict(x, {"arm": ["b"], "site": [3]}, exposure=3)
    if hasattr(result, "moments"):
        found["moments"] = result.moments.mean, result.moments.products()
    if isinstance(result, je.StudyResult):
        found["replicates"] = result.replicates().to_dict("list")
    return json.loads(json.dumps(found, default=_plain))


def _plain(value):
    return value.tolist() if hasattr(value, "tolist") else dict(value)


def main(folder):
    folder.mkdir()
    saved = results()
    for name, result in saved.items():
        result.save(folder / name)
    write_records(folder)
    for name, config in STUDIES.items():
        je.run_study(config, folder / name, keep_replicates=True)
    names = [*saved, "record.json", "pseudo_data.json", *STUDIES]
    lines = [f"{json.dumps(n)}: {json.dumps(contents(je.load(folder / n)))}" for n in names]
    (folder / "contents.txt").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
