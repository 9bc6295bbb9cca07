"""The runner: from a configuration to a summary, a part at a time."""

import functools
import itertools
import math
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from jelicit._core.arrays import Floats, as_count
from jelicit._core.errors import JelicitError
from jelicit._core.progress import Progress
from jelicit._core.storage import StrPath
from jelicit._runtime.edges import in_float64
from jelicit.study._config import Config, Distortions, Plan, kind_of, read_design
from jelicit.study._parts import Job, Part, versions
from jelicit.study._schema import refusal
from jelicit.study._store import InMemory, OnDisk, implied_by, is_rooted
from jelicit.study._tally import figures, merge
from jelicit.study._workers import connected, on_cluster, on_threads
from jelicit.study.result import Score, StudyResult

MAX_CHUNK_SIZE, MAX_JUDGEMENTS = 2**22, 100_000_000
# Enough parts to keep many workers busy, and not so many that their files burden a folder.
_FEWEST_PARTS, _MOST_PARTS = 64, 100_000


@in_float64
def run_study(
    config: Config,
    out: StrPath | None = None,
    *,
    distortions: Distortions = None,
    keep_replicates: bool = False,
    client: Any = None,
    chunk_size: int | None = None,
    progress: bool = False,
) -> StudyResult:
    """Run a simulation study of elicitation, over every combination of its factors.

    Replicate i depends only on the seed and on i. So rules and levels are compared on common
    random numbers, and the summary does not depend on how or where the work is divided.

    Parameters
    ----------
    config : path or dict
        A TOML file, or the same keys as a dict. The manual's page on studies lists them.
    out : path, optional
        A folder for the finished parts and ``summary.csv``. A run resumes what it finds there.
    distortions : dict of str to callable, optional
        Errors of your own, each a JAX function ``f(key, values, probs, amount)`` that returns
        one expert's changed values, shape (k, m). Its name becomes a setting, the amount.
    keep_replicates : bool
        Keep every replicate's values, for `StudyResult.replicates`.
    client : distributed.Client or str, optional
        A Dask client, or a scheduler's address. Only this process needs to see `out`.
    chunk_size : int, optional
        Experts in one compiled call on one device. It changes speed and memory, not results.
    progress : bool
        Show a progress bar on standard error.

    Raises
    ------
    JelicitError
        Before anything is computed, for an unknown key, an impossible value, or a folder that
        holds another study.

    Examples
    --------
    >>> result = run_study({"truth": [17, 9, 5], "factors": {"overconfidence": [1, 2]}})
    >>> result.table("coverage")["opt"].round(1).tolist()
    [0.9, 0.6]
    """
    design = read_design(config, distortions, implied_by(out))
    if chunk_size is not None:
        chunk_size = as_count(chunk_size, "The chunk size", 1, MAX_CHUNK_SIZE)
    kind, replicates = kind_of(design.config["kind"]), design.config["replicates"]
    keep = keep_replicates or design.keep_replicates

    with connected(client) as cluster:
        size = _part_size(design, chunk_size)
        store = InMemory(design, size) if out is None else OnDisk(out, design, size)
        keep = keep or store.reader() is not None
        starts = range(0, replicates, store.part_size)
        parts = [
            Part(cell, start, min(start + store.part_size, replicates))
            for cell, start in itertools.product(range(len(design.cells)), starts)
        ]
        wanted = [part for part in parts if not store.has(part, keep)]
        if wanted:
            store.require_versions(versions(), "This Python")
        jobs = (_job(design, part, chunk_size, keep) for part in wanted)
        threads = kind.threads(design.cells[0].settings)
        outcomes = on_cluster(jobs, cluster) if cluster else on_threads(jobs, threads)
        total = replicates * len(design.cells)
        done = total - sum(part.stop - part.start for part in wanted)
        shown = {"unit": " replicates", "unit_scale": total > 9999, "disable": not progress}
        with closing(outcomes), Progress(total=total, initial=done, leave=False, **shown) as bar:
            for outcome in outcomes:
                store.add(outcome)
                bar.update(outcome.part.stop - outcome.part.start)

    summary = _summary(design, parts, store)
    result = StudyResult(
        summary, design.factors, _scores(design), design.config, store.versions, store.reader()
    )
    store.finish(result)
    return result


@in_float64
def simulated_judgements(
    config: Config, levels: Mapping[str, Any] | None = None, *, distortions: Distortions = None
) -> Floats:
    """The answers of a Dirichlet study's experts, shape (replicates, panel_size, k, m).

    Parameters
    ----------
    config, distortions
        As for `run_study`.
    levels : dict, optional
        The level of each factor.

    Examples
    --------
    >>> simulated_judgements({"truth": [17, 9, 5], "rounding": 0.01})[0, 0, 0].round(2)
    array([0.49, 0.55, 0.61])
    """
    from jelicit.study._proportions import simulated_chunks

    design = read_design(config, distortions)
    if design.config["kind"] != "dirichlet":
        raise JelicitError("This is a Bliss study; use jelicit.bliss.simulate_experts.")
    cells = [cell.levels for cell in design.cells]
    if dict(levels or {}) not in cells:
        raise refusal("levels", levels, f"give one level of each factor, as in {cells[0]}")
    part = Part(cells.index(dict(levels or {})), 0, design.config["replicates"])
    job = _job(design, part, None, False)
    shape = (job.settings["panel_size"], *kind_of("dirichlet").judgement_shape(job.settings))
    if part.stop * math.prod(shape) > MAX_JUDGEMENTS:
        raise JelicitError(f"That is over {MAX_JUDGEMENTS:,} judgements; lower replicates.")
    chunks = [np.asarray(values).reshape(-1, *shape) for _, values in simulated_chunks(job)]
    return np.concatenate(chunks)[: part.stop]


def _part_size(design: Plan, chunk_size: int | None) -> int:
    kind = kind_of(design.config["kind"])
    chunk = max(kind.chunk_replicates(cell.settings, chunk_size) for cell in design.cells)
    chunks = design.config["replicates"] * len(design.cells) // chunk
    return chunk * max(min(chunks // _FEWEST_PARTS, kind.chunks_in_part), chunks // _MOST_PARTS, 1)


def _job(design: Plan, part: Part, chunk_size: int | None, keep: bool) -> Job:
    config, cell = design.config, design.cells[part.cell]
    rules = tuple(config["rules"])
    scoring = rules, rules.index(config["baseline"]), tuple(cell.scores)
    study = config["kind"], config["seed"], cell.settings
    return Job(part, *study, *scoring, design.distortions, chunk_size, keep)


def _scores(design: Plan) -> dict[str, Score]:
    """A score whose ideal differs between cells has none for the study as a whole."""
    scores = {}
    for name in design.config["scores"]:
        first, *others = {cell.scores[name] for cell in design.cells if name in cell.scores}
        scores[name] = first._replace(ideal=None) if others else first
    return scores


def _summary(design: Plan, parts: list[Part], store: InMemory) -> pd.DataFrame:
    rules, replicates = design.config["rules"], design.config["replicates"]
    frames = []
    for index, own in itertools.groupby(parts, lambda part: part.cell):
        cell = design.cells[index]
        totals = functools.reduce(merge, map(store.tally, own))
        found = figures(totals, [is_rooted(name) for name in cell.scores])
        columns = {
            **cell.levels,
            "rule": np.repeat(rules, len(cell.scores)),
            "score": np.tile([*cell.scores], len(rules)),
            **{name: values.T.ravel() for name, values in found.items()},
            "replicates": replicates,
            "failures": replicates - totals[0].T.ravel().round().astype(np.int64),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames, ignore_index=True)
