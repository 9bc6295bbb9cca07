"""Whether an expert and the observed data disagree by more than chance allows."""

import numpy as np
from scipy.special import ndtr, stdtr

from jelicit.bliss._data.moments import Moments
from jelicit.bliss._panel import Member
from jelicit.bliss._posterior.draws import Draws
from jelicit.bliss.experts import ExpertLevel

_FEWEST_ROWS = 3


def conflict(
    member: Member, observed: Moments, of_data: Draws, of_expert: Draws, level: ExpertLevel
) -> float:
    """One less a p-value: about uniform if they agree, and near 1 if not; NaN if nothing is said.

    Few rows may find no window, and then cannot contradict an expert. But the expert's window can
    still fail to show in them. So each side's fit is tried on the other's rows.
    """
    slopes, tails = [], []
    if member.certainty.any():
        weights = member.certainty * member.certainty.sum() / (member.certainty**2).sum()
        answers = Moments.of_rows(member.rows, weights)
        slopes.append(_slope_tail(of_data, answers))
        if answers.weight >= _FEWEST_ROWS:
            slopes.append(_slope_tail(of_expert, observed))
        if level == "shared":
            tails.append(_level_tail(of_data, answers))
    errors = member.beliefs[:, -1] - of_data.change(member.beliefs)
    tails += ndtr(errors).mean(axis=(0, 1)).tolist()
    # Only a low slope counts: where one side's effect is too small, the other's is too large. Fits
    # are shrunk towards zero, which about halves each test's false alarms, so the two count as one.
    lowest = np.fmin.reduce(slopes, initial=np.nan)
    each = np.append(1 - lowest, np.abs(2 * np.array(tails) - 1))
    each = each[np.isfinite(each)]
    return float(each.max() ** len(each)) if len(each) else np.nan  # by Šidák's rule


def _slope_tail(fit: Draws, rows: Moments) -> float:
    """Where the slope of the rows' responses on a fit's predictions lies, among its draws'.

    The slope's error comes from those rows, so an expert may be noisier than the data, or exact.
    """
    points = fit.steps.layout.n_points
    scalars = slice(points, -1)
    inverse = np.linalg.pinv(rows.among(scalars), hermitian=True)

    def beyond_scalars(weights: np.ndarray) -> np.ndarray:
        weights[scalars] = -inverse @ rows.times(weights)[scalars]
        return weights

    predictor = beyond_scalars(np.pad(fit.steps.mean_weights, (0, len(rows.mean) - points)))
    response = beyond_scalars(np.eye(1, len(rows.mean), len(rows.mean) - 1)[0])
    with_predictor = rows.times(predictor)
    squares, freedom = predictor @ with_predictor, rows.weight - 2 - len(inverse)
    if freedom < 1 or not squares > 0:
        return np.nan
    slope = with_predictor[-1] / squares
    residual = max(response @ rows.times(response) - slope**2 * squares, 1e-300)
    expected = fit.change(with_predictor[None]) / squares
    return float(stdtr(freedom, (slope - expected) / np.sqrt(residual / freedom / squares)).mean())


def _level_tail(fit: Draws, rows: Moments) -> float:
    errors = rows.mean[-1] - fit.regression(rows.mean[None])[..., 0]
    return float(ndtr(errors * np.sqrt(rows.weight) / fit.sigma).mean())
