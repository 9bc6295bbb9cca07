"""Dirichlet studies: their settings, and the pipeline run in chunks over the devices present."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, Any, Literal

import jax
import numpy as np
from jax import Array
from jax.sharding import Mesh, PartitionSpec
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field, field_validator

from jelicit._core.arrays import Floats, Ints
from jelicit._core.errors import JelicitError
from jelicit._judgements.screen import Loss
from jelicit._runtime.compile import Compiled
from jelicit._runtime.devices import device
from jelicit.dirichlet import RULES
from jelicit.dirichlet.cores import SEARCHES, read_rule
from jelicit.study._beliefs import belief_of
from jelicit.study._parts import Job, Kind
from jelicit.study._pipeline import Questions, fit, search_rule, simulate, verdicts
from jelicit.study._schema import FLAG, FRACTION, Schema, Values, Whole, number, refusal, whole
from jelicit.study._scores import VERDICT_RATES, Scoring, catalogue, score
from jelicit.study._tally import tally
from jelicit.study._truths import category_count, check_truth
from jelicit.study.result import Score

_Prob = Annotated[float, Field(ge=1e-4, le=1 - 1e-4)]
_Bias = Annotated[float, Field(ge=-10, le=10)]
_Anchor = Annotated[float, Field(ge=1e-6, le=1 - 1e-6)]
_ERRORS = ("noise", "location_noise", "confidence_noise", "overconfidence", "bias", "anchoring")
_ERRORS += ("anchor", "medians_sum_to_one", "rounding", "shared")


class _Settings(Schema):
    truth: Annotated[dict[str, Any], BeforeValidator(check_truth)] | None = None
    probs: list[_Prob] = Field(
        [0.25, 0.5, 0.75],
        min_length=2,
        max_length=16,
        description=f"give a list of 2 to 16 numbers from 0.0001 to 0.9999{FRACTION}",
    )
    noise: float = number(0.0, 0, 0.5, FRACTION)
    location_noise: float = number(0.0, 0, 10)
    confidence_noise: float = number(0.0, 0, 3)
    overconfidence: float = number(1.0, 0.01, 100, "; 1 is none, and less is underconfidence")
    bias: _Bias | list[_Bias] = Field(0.0, description="give a number from -10 to 10, or a list")
    anchoring: float = number(0.0, 0, 1)
    anchor: _Anchor | list[_Anchor] | None = Field(
        None, description="give a number strictly between 0 and 1, or a list"
    )
    medians_sum_to_one: bool = Field(False, description=FLAG)
    rounding: float = number(0.0, 0, 0.5, FRACTION)
    shared: float = number(0.0, 0, 1)
    panel_size: Whole = whole(1, 1, 100)
    loss: Literal["tails", "shelf"] = "tails"
    verdict: Literal["prior", "family"] = "prior"
    imprecision: float = number(0.05, 1e-4, 0.5, FRACTION)
    level: float = number(0.05, 1e-6, 1 - 1e-6, FRACTION)
    interval: float = number(0.9, 1e-3, 1 - 1e-6, ", such as 0.9 for 90%")
    sample_size: Whole = whole(30, 0, 1_000_000)

    @field_validator("probs")
    @classmethod
    def _around_the_median(cls, probs: list[float]) -> list[float]:
        if len(set(probs)) < len(probs) or not min(probs) <= 0.5 <= max(probs):
            remedy = "ask for each once, with the median or a quantile on each side of it"
            raise refusal("probs", probs, remedy)
        return sorted(probs)


def _check(settings: Values, rules: Sequence[str]) -> None:
    if settings["truth"] is None:
        raise JelicitError("There is no true belief; add one, such as truth = [17, 9, 5].")
    count = category_count(settings["truth"])
    for name in ("bias", "anchor"):
        if isinstance(settings[name], list) and len(settings[name]) != count:
            remedy = f"give one for each of the {count} categories, or vary it under [factors]"
            raise refusal(name, settings[name], remedy)
    for rule in rules:
        read_rule(rule, count)


def _scores(settings: Values) -> dict[str, Score]:
    truth = settings["truth"]
    conjugate = truth["family"] in ("dirichlet", "generalised")
    return catalogue(category_count(truth), conjugate, settings["interval"])


def _judgement_shape(settings: Values) -> tuple[int, int]:
    return category_count(settings["truth"]), len(settings["probs"])


def _chunk_replicates(settings: Values, chunk_size: int | None) -> int:
    categories, judgements = _judgement_shape(settings)
    usual = device().study_judgements // (categories * judgements)
    return max((chunk_size or usual) // settings["panel_size"], 1) * jax.local_device_count()


@functools.cache
def _stage(function: Callable[..., Any], *static: object) -> Compiled:
    """`function(*static, common, own)`, with the rows of `own` split among the devices.

    Stages are compiled apart, so that cells with other beliefs or panels share the costly fit.
    """
    bound = functools.partial(function, *static)
    if jax.local_device_count() > 1:
        mesh, rows = Mesh(np.array(jax.local_devices()), "rows"), PartitionSpec("rows")
        specs = (PartitionSpec(), rows)
        bound = jax.shard_map(bound, mesh=mesh, in_specs=specs, out_specs=rows, check_vma=False)
    return Compiled(bound)


def _tally_each_device(baseline: int, _: None, values: Array) -> Array:
    return tally(values[0], baseline)[None]


def _seed(job: Job) -> NDArray[np.unsignedinteger]:
    return np.random.SeedSequence(job.seed).generate_state(2)


def simulated_chunks(job: Job) -> Iterator[tuple[Ints, Array]]:
    """The indices and the judgements of each chunk of a job. Padding has index −1."""
    settings, count = job.settings, category_count(job.settings["truth"])
    distortions = tuple(d for d in job.distortions if settings[d.name] is not None)
    amounts = {name: settings[name] for name in (*_ERRORS, *(d.name for d in distortions))}
    if not isinstance(amounts["bias"], list):
        amounts["bias"] = np.eye(count)[0] * amounts["bias"]
    amounts["anchor"] = np.broadcast_to(amounts["anchor"] or 1 / count, count)
    amounts = {name: np.array(amount, float) for name, amount in amounts.items()}
    quantiles = belief_of(settings["truth"]).quantiles
    cell = _seed(job), quantiles, np.array(settings["probs"]), amounts
    length = _chunk_replicates(settings, job.chunk_size)
    for start in range(job.part.start, job.part.stop, length):
        index = np.arange(start, start + length)
        index[job.part.stop - start :] = -1
        yield index, _stage(simulate, settings["panel_size"], distortions)(cell, index)


def _compute(job: Job) -> Iterator[tuple[Floats, Floats | None]]:
    settings = job.settings
    reading = (settings["rounding"] or 1e-7, settings["imprecision"], settings["level"])
    questions = Questions(
        *map(np.array, (settings["probs"], *reading)), loss=Loss(settings["loss"])
    )
    sizes = np.array([settings["interval"], settings["sample_size"]])
    scoring = Scoring(_seed(job), belief_of(settings["truth"]), *sizes)
    judge = _stage(verdicts, job.rules if settings["verdict"] == "prior" else ())
    for index, judgements in simulated_chunks(job):
        fits = _stage(fit)(questions, judgements)
        searched = {x: _stage(search_rule, x)(None, fits) for x in SEARCHES if x in job.rules}
        codes = judge(questions, (fits, searched)) if VERDICT_RATES.keys() & job.scores else None
        values = _stage(score, job.rules, job.scores)(scoring, (index, fits, searched, codes))
        tallies = np.asarray(_stage(_tally_each_device, job.baseline)(None, values))
        for place, own in enumerate(index.reshape(len(tallies), -1)):
            yield tallies[place], np.asarray(values)[place][..., own >= 0] if job.keep else None


KIND = Kind(
    settings=_Settings,
    rules=(*RULES, *SEARCHES),
    default_rules=(*RULES, "judgements"),
    default_replicates=10_000,
    check=_check,
    scores=_scores,
    judgement_shape=_judgement_shape,
    compute=_compute,
    chunk_replicates=_chunk_replicates,
    chunks_in_part=8,
    threads=lambda _: device().threads,
)
