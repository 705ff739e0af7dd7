"""Fitting a sparse additive model.

Each round scores many terms against the residuals, gives those with enough evidence a prior variance, and
fits them together. The first round is a linear model: it has only a *line*, or linear term, for each
column and for its normal scores, and an effect for each level of a category.
"""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
from scipy import sparse

from parzen._engine import Floats, sample_rows
from parzen._tables.ensemble.base_models.additive import BASIS_SIZES, Additive, Term
from parzen._tables.ensemble.base_models.evidence import TermTest, weigh_lines, weigh_term
from parzen._tables.ensemble.base_models.glm import Problem, Response
from parzen._tables.ensemble.base_models.inputs import Inputs

N_ROUNDS = 3
MOST_LINES = 400
MOST_BASIS_FUNCTIONS = 900  # Of all the terms, times the square root of the number of outputs.
NEW_CURVES = 12  # The most that a round tries.
NEW_PRODUCTS = 6
SURFACE_COLUMNS = 4  # Surfaces are tried on the pairs of this many of the most important columns.
MOST_PAIRED_COLUMNS = 200
MOST_LEVEL_SLOPES = 6  # Pairs of a category and a column whose slope differs with the level.
SAME_SHAPE = 0.99  # The correlation above which a column's ranks add nothing to its values.
INTERCEPT_VARIANCE = 100.0
FIRST_VARIANCE = 4.0  # Of the linear model's outputs.
LEAST_GAIN = 2.0  # In log evidence. A term's bar is raised further for the number of terms searched.


@dataclass(frozen=True)
class _Priors:
    """The variances of the lines, of shape (2 * d,), of the terms, and of the levels' effects and slopes."""

    lines: Floats
    terms: dict[Term, float]
    levels: list[float]
    level_slopes: dict[tuple[int, int], float]


def fit_additive(inputs: Inputs, response: Response, level_counts: list[int]) -> tuple[Additive, Additive]:
    """Return a linear model, and the sparse additive one that grows from it."""
    fitter = _Fitter(inputs, response, level_counts)
    model = fitter.empty_model()
    linear = fitter.refit(model, fitter.first_priors(model))
    model = linear
    for done in range(N_ROUNDS):
        priors = fitter.next_priors(model)
        has_new_terms = not {*priors.terms, *priors.level_slopes} <= {*model.terms, *model.level_slopes}
        model = fitter.refit(model, priors)
        if done and not has_new_terms:
            break
    return linear, model


class _Fitter:
    """Keeps what the rounds share, and the latest model's `fit`."""

    def __init__(self, inputs: Inputs, response: Response, level_counts: list[int]) -> None:
        self.inputs = inputs
        self.single = Inputs(inputs.values.astype(np.float32), inputs.ranks.astype(np.float32), inputs.codes)
        self.response = response
        self.n, self.d = inputs.values.shape
        self.lines = np.hstack([inputs.values, inputs.ranks]).astype(np.float32)
        self.levels = [
            sparse.csr_array(
                (np.ones(self.n), codes % (count + 1), np.arange(self.n + 1)), (self.n, count + 1)
            )
            for codes, count in zip(inputs.codes.T, level_counts, strict=True)
        ]
        centred = self.lines - self.lines.mean(axis=0)
        lengths = np.linalg.norm(centred, axis=0)
        products = np.einsum("ij,ij->j", centred[:, : self.d], centred[:, self.d :])
        differs = products < SAME_SHAPE * lengths[: self.d] * lengths[self.d :]
        self.is_usable = (lengths > 1e-9) & np.r_[np.ones(self.d, bool), differs]
        self.centred_lines = centred
        self.squared_lines = np.square(centred)
        ranks = inputs.ranks
        self.may_bend = ((ranks > ranks.min(axis=0)) & (ranks < ranks.max(axis=0))).any(axis=0)
        self.ranks = centred[:, self.d :]
        self.bases: dict[Term, Floats] = {}
        self.fit = response.fit_of(np.tile(response.constant_outputs(), (self.n, 1)))

    def empty_model(self) -> Additive:
        n_outputs = self.response.n_outputs
        effects = [np.zeros((levels.shape[1], n_outputs)) for levels in self.levels]
        return Additive(self.response.constant_outputs(), np.zeros((2 * self.d, n_outputs)), {}, effects)

    def basis(self, term: Term) -> Floats:
        if term not in self.bases:
            self.bases[term] = term.basis(self.single)
        return self.bases[term]

    # Choosing the priors.

    def first_priors(self, model: Additive) -> _Priors:
        gradients, curvatures = self._line_statistics(model)
        associations = np.sum(np.square(gradients) / (curvatures + 1e-12), axis=1) * self.is_usable
        is_used = self.is_usable & (associations >= np.sort(associations)[-MOST_LINES:][0])
        variance = FIRST_VARIANCE / max(is_used.sum(), 1)
        return _Priors(is_used * variance, {}, self._level_variances(model), {})

    def next_priors(self, model: Additive) -> _Priors:
        gradients, curvatures = self._line_statistics(model)
        lines = np.zeros(2 * self.d)
        if self.is_usable.any():
            lines[self.is_usable] = weigh_lines(gradients[self.is_usable], curvatures[self.is_usable])
        lines[np.argsort(-lines, kind="stable")[MOST_LINES:]] = 0
        return _Priors(
            lines, self._term_variances(model), self._level_variances(model), self._slope_variances(model)
        )

    def _line_statistics(self, model: Additive) -> tuple[Floats, Floats]:
        """Return each line's gradient, if it were left out, and its curvature: shapes (2 * d, n_outputs)."""
        # The lines are centred on their weighted means, since the intercept absorbs any shift.
        weights = self.fit.curvatures.astype(np.float32)
        sums = self.centred_lines.T @ weights
        curvatures = np.maximum(self.squared_lines.T @ weights - np.square(sums) / weights.sum(axis=0), 0)
        gradients = self.centred_lines.T @ self.fit.gradients.astype(np.float32)
        return gradients + curvatures * model.slopes, curvatures

    def _level_variances(self, model: Additive) -> list[float]:
        variances = []
        for levels, effects in zip(self.levels, model.effects, strict=True):
            curvatures = levels.T @ self.fit.curvatures
            evidence = weigh_term(levels.T @ self.fit.gradients + curvatures * effects, curvatures)
            variances.append(evidence.variance if evidence.gain > LEAST_GAIN else 0.0)
        return variances

    def _slope_variances(self, model: Additive) -> dict[tuple[int, int], float]:
        """Choose the columns whose slope differs with a category's level: a model with random slopes."""
        found = {}
        for category, levels in enumerate(self.levels):
            # Both have the shape (n_levels + 1, d, n_outputs).
            gradients = np.dstack(
                [levels.T @ (self.single.ranks * each[:, None]) for each in self.fit.gradients.T]
            )
            squares = np.square(self.single.ranks)
            curvatures = np.dstack([levels.T @ (squares * each[:, None]) for each in self.fit.curvatures.T])
            excesses = np.sum((np.square(gradients) - curvatures) / (curvatures + 1), axis=(0, 2))
            tried = np.argsort(-excesses, kind="stable")[:MOST_LEVEL_SLOPES].tolist()
            for column in {*tried, *(column for of, column in model.level_slopes if of == category)}:
                current = curvatures[:, column] * model.level_slopes.get((category, column), 0)
                found[category, column] = weigh_term(gradients[:, column] + current, curvatures[:, column])
        best = sorted(found, key=lambda pair: -found[pair].gain)[:MOST_LEVEL_SLOPES]
        return {
            pair: found[pair].variance for pair in best if found[pair].gain > 2 * LEAST_GAIN + np.log(self.d)
        }

    def _term_variances(self, model: Additive) -> dict[Term, float]:
        """Choose terms greedily, each on the residuals of those before it, so that none is redundant."""
        gradients: Any = self.fit.gradients.astype(np.float32)
        curvatures: Any = self.fit.curvatures.astype(np.float32)
        terms = dict.fromkeys([*model.terms, *self._promising_terms(model)])
        tests = {term: TermTest(self.basis(term), curvatures, model.terms.get(term)) for term in terms}

        def surplus(term: Term) -> float:
            return tests[term].weigh(gradients).gain - LEAST_GAIN - len(term.columns) * np.log(self.d) / 2

        surpluses = {term: surplus(term) for term in terms}
        room = MOST_BASIS_FUNCTIONS / np.sqrt(self.response.n_outputs)
        variances: dict[Term, float] = {}
        while surpluses:
            term = max(surpluses, key=lambda term: surpluses[term])
            if surpluses.pop(term) <= 0:
                break
            current = surplus(term)
            if current < 0.7 * max(surpluses.values(), default=0):
                surpluses[term] = current
            elif current > 0 and BASIS_SIZES[term.kind] <= room:
                variances[term] = tests[term].weigh(gradients).variance
                gradients = tests[term].gradients_after_fitting(gradients, variances[term])
                room -= BASIS_SIZES[term.kind]
        return variances

    def _promising_terms(self, model: Additive) -> list[Term]:
        """Return the terms that are worth a closer look, by quick tests on the residuals."""
        importances = model.importances(self.inputs.take(sample_rows(self.n, 1000)))
        by_importance = np.argsort(-importances, kind="stable")
        gradients = self.fit.gradients.astype(np.float32)
        curvatures = self.fit.curvatures.astype(np.float32)

        bends = np.zeros(self.d)
        for wave in np.cos(1.5 * self.ranks), np.sin(2 * self.ranks), np.cos(3 * self.ranks):
            wave -= wave.mean(axis=0)
            bends += np.sum(np.square(wave.T @ gradients) / (np.square(wave).T @ curvatures + 1e-6), axis=1)
        bent = np.argsort(-bends * self.may_bend, kind="stable")[:NEW_CURVES]
        leading = [column for column in by_importance.tolist() if self.may_bend[column]][:SURFACE_COLUMNS]
        terms = [Term("curve", (column,)) for column in bent.tolist() if self.may_bend[column]]
        terms += [Term(kind, (column,)) for column in leading for kind in ("curve", "wiggle")]
        terms += [Term("wiggle", term.columns) for term in model.terms if term.kind == "curve"]

        paired = np.sort(by_importance[:MOST_PAIRED_COLUMNS])
        ranks = self.ranks[:, paired]
        squares = np.square(ranks)
        variances = squares.T @ (squares * curvatures.mean(axis=1, keepdims=True)) + 1e-6
        interactions = (
            sum(np.square(ranks.T @ (ranks * gradient[:, None])) for gradient in gradients.T) / variances
        )
        firsts, seconds = np.triu_indices(len(paired), 1)
        best = np.argsort(-interactions[firsts, seconds], kind="stable")[:NEW_PRODUCTS]
        pairs = list(zip(paired[firsts[best]].tolist(), paired[seconds[best]].tolist(), strict=True))
        terms += [Term("product", pair) for pair in pairs]
        pairs = [term.columns for term in model.terms if term.kind == "product"]
        pairs += combinations(sorted(leading), 2)
        return terms + [Term("surface", pair) for pair in pairs if self.may_bend[list(pair)].all()]

    # Fitting under them.

    def refit(self, model: Additive, priors: _Priors) -> Additive:
        """Return the model under new priors. The search starts from the latest one."""
        used = np.flatnonzero(priors.lines)
        categories = np.flatnonzero(priors.levels).tolist()
        starts = [model.intercept[None], model.slopes[used]]
        variances = [np.array([INTERCEPT_VARIANCE]), priors.lines[used]]
        for term, variance in priors.terms.items():
            starts.append(model.terms.get(term, np.zeros((BASIS_SIZES[term.kind], len(model.intercept)))))
            variances.append(np.full(len(starts[-1]), variance))
        for category in categories:
            starts.append(model.effects[category])
            variances.append(np.full(len(starts[-1]), priors.levels[category]))
        levels = [self.levels[category] for category in categories]
        for (category, column), variance in priors.level_slopes.items():
            starts.append(model.level_slopes.get((category, column), np.zeros_like(model.effects[category])))
            variances.append(np.full(len(starts[-1]), variance))
            levels.append(self.levels[category] * self.inputs.ranks[:, [column]])
        blocks: list[Any] = [
            np.ones((self.n, 1), np.float32),
            self.lines[:, used],
            *map(self.basis, priors.terms),
        ]
        indicators = sparse.hstack(levels, "csr") if levels else None
        problem = Problem(np.hstack(blocks), indicators, np.concatenate(variances), self.response)
        coefficients, self.fit = problem.solve(np.vstack(starts), self.fit)

        parts = iter(np.split(coefficients, np.cumsum([len(part) for part in starts])))
        fitted = self.empty_model()
        fitted.intercept[:] = next(parts)[0]
        fitted.slopes[used] = next(parts)
        fitted.terms.update({term: next(parts) for term in priors.terms})
        for category in categories:
            fitted.effects[category] = next(parts)
        fitted.level_slopes.update({pair: next(parts) for pair in priors.level_slopes})
        return fitted
