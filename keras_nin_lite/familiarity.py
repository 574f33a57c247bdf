"""Whether a picture looks like those that a model learnt from.

Three cues are added, each in units of its own spread, because each fails on some model where another holds:
how sure the model is, how near its last features point to a class's, and how usual its earlier features are.
"""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

Array: TypeAlias = Any  # NumPy's, or a Keras backend's.

FORMAT = 1
# The earlier features get a Gaussian with this many principal directions, and one variance for all the others.
RANK = 48
# The share of a model's own pictures that is called unfamiliar. Those that it trained on look better than new ones do.
FLAGGED_IF_HELD_OUT = 0.06
FLAGGED_IF_TRAINED_ON = 0.01
FEWEST_FOR_A_QUANTILE = 100
TINY = 1e-9


class Evidence(NamedTuple):
    """A row for each picture: its probabilities, and its mean features before the class layer and a stage earlier."""

    probabilities: Array
    last: Array
    earlier: Array


@dataclass(frozen=True, eq=False)
class Familiarity:
    """`subject` names the weights and the picture size that it was fitted to. It says nothing of any others."""

    subject: str
    directions: np.ndarray
    mean: np.ndarray
    basis: np.ndarray
    weights: np.ndarray
    threshold: np.ndarray

    def cues(self, xp: ModuleType, evidence: Evidence) -> Array:
        """`xp` is NumPy or `keras.ops`, so that an exported graph runs this very code."""
        probabilities, last, earlier = evidence
        sureness = xp.sum(probabilities * xp.log(probabilities + TINY), axis=1)
        length = xp.sqrt(xp.sum(last * last, axis=1) + TINY)
        cosine = xp.max(xp.matmul(last, self.directions), axis=1) / length
        offset = earlier - self.mean
        whitened = offset - xp.matmul(xp.matmul(offset, self.basis), self.basis.T)
        usualness = -xp.log(xp.sum(whitened * whitened, axis=1) + TINY)
        return xp.stack([sureness, cosine, usualness], axis=1)

    def margin(self, xp: ModuleType, evidence: Evidence) -> Array:
        """At least zero for a familiar picture."""
        return xp.sum(self.cues(xp, evidence) * self.weights, axis=1) - self.threshold

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        return {name: value for name, value in vars(self).items() if name != "subject"}

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            np.savez_compressed(file, allow_pickle=False, format=FORMAT, subject=self.subject, **self.arrays)

    @classmethod
    def load(cls, path: Path) -> "Familiarity":
        with np.load(path) as stored:
            if stored["format"] > FORMAT:
                raise ValueError("a newer keras_nin wrote it, so upgrade")
            arrays = {name: stored[name] for name in stored.files if name not in ("format", "subject")}
            return cls(str(stored["subject"]), **arrays)


def fit_familiarity(subject: str, learnt: Evidence, judged: Evidence, is_held_out: bool) -> Familiarity:
    """Describe the `learnt` pictures, and set the bar by others. No label is used, so wrong ones do no harm."""
    guesses = learnt.probabilities.argmax(1)
    directions = unit_rows(
        np.stack([unit_rows(learnt.last[guesses == guess]).mean(0) for guess in np.unique(guesses)])
    ).T
    arrays = (_rounded(directions), learnt.earlier.mean(0), _rounded(_whitening_basis(learnt.earlier)))
    unscaled = Familiarity(subject, *arrays, weights=np.ones(3), threshold=np.zeros(1))

    cues = unscaled.cues(np, judged)
    # A few pictures may agree on a cue by chance, and it must not then outweigh the others.
    spread = np.maximum(cues.std(0), unscaled.cues(np, learnt).std(0)) + 1e-3
    bar = _lower_bound((cues / spread).sum(1), FLAGGED_IF_HELD_OUT if is_held_out else FLAGGED_IF_TRAINED_ON)
    return dataclasses.replace(unscaled, weights=(1 / spread).astype("float32"), threshold=np.array([bar], "float32"))


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + TINY))


def _rounded(array: np.ndarray) -> np.ndarray:
    """So that it compresses to half its size."""
    return np.ascontiguousarray(array.astype("float16"), "float32")


def _whitening_basis(rows: np.ndarray) -> np.ndarray:
    """B, such that `x - x @ B @ B.T` shrinks each principal direction to the spread of the remaining ones."""
    variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov(rows.T, ddof=0)))
    rank = max(min(RANK, len(variances) // 2, len(rows) // 8), 1)
    rest = np.maximum(variances[:-rank], 0).sum() / max(len(variances) - rank, 1)
    kept = np.sqrt(np.minimum(rest / np.maximum(variances[-rank:], TINY), 1))
    return np.asarray(vectors[:, -rank:] * np.sqrt(1 - kept))


def _lower_bound(scores: np.ndarray, share: float) -> float:
    """What `share` of new scores will fall below. Few scores do not show their tail, so Student's t stands in."""
    import scipy.special

    count = len(scores)
    bound = float(np.quantile(scores, share, method="weibull"))
    if count >= FEWEST_FOR_A_QUANTILE:
        return bound
    spread = max(scores.std(ddof=min(count - 1, 1)), 1) * np.sqrt(1 + 1 / count)
    return min(bound, float(scores.mean() + scipy.special.stdtrit(max(count - 1, 1), share) * spread))
