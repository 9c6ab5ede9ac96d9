"""The GPU drivers of the pointwise and listwise objectives: a thread for each row."""

import numpy as np

from boostrank.core.cuda.noise import query_streams, uniform
from boostrank.core.cuda.segments import Segments
from boostrank.core.cuda.tracing import Buffer, Number, Symbol, cast, variable
from boostrank.core.runtime.jit import Function
from boostrank.objectives import list_formulas
from boostrank.objectives.cuda.plan import AddTerms, DevicePlan


def pointwise(
    plan: DevicePlan, add: AddTerms, formula: Function, targets: np.ndarray, shift: float
) -> None:
    """Apply a `Pointwise` objective's formula."""
    row_targets = plan.program.constant(targets, np.float64)

    @plan.program.for_each(plan.rows.n_items)
    def pointwise_terms(row: Symbol) -> None:
        score = plan.scores[row] + variable(shift, np.float64)
        add(row, *formula(row_targets[row], score, plan.grad))


def query_mse(plan: DevicePlan, add: AddTerms, normalize: bool) -> None:
    """Apply `QueryMSE`."""
    rows = plan.rows
    labels = plan.program.constant(plan.queries.labels, np.float64)
    total_residuals = rows.sums(lambda row, _: plan.scores[row] - labels[row])

    @plan.program.for_each(rows.n_items)
    def centred_error_terms(row: Symbol) -> None:
        query = rows.owner[row]
        start, stop = rows.bounds(query)
        n_rows = cast(stop - start, np.float64)
        error = plan.scores[row] - labels[row] - total_residuals[query] / n_rows
        add(row, *list_formulas.centred_error_terms(error, n_rows, normalize))


def listnet(plan: DevicePlan, add: AddTerms, gains: np.ndarray) -> None:
    """Apply `ListNet`."""
    _Softmax(plan, plan.rows, plan.program.constant(gains, np.float64)).add_terms(add)


def xendcg(plan: DevicePlan, add: AddTerms, gains: np.ndarray, seed: int, newton: bool) -> None:
    """Apply `XENDCG`."""
    rows = plan.rows
    row_gains = plan.program.constant(gains, np.float64)
    streams = query_streams(rows, plan.scores, seed, plan.draw_numbers)
    targets = plan.program.buffer(rows.n_items, np.float64)

    @plan.program.for_each(rows.n_items)
    def draw_target(row: Symbol) -> None:
        query = rows.owner[row]
        draw = uniform(streams[query], row - rows.offsets[query])
        targets[row] = list_formulas.xendcg_target(row_gains[row], draw)

    softmax = _Softmax(plan, rows, targets)
    if newton:
        term = softmax.slopes
        for _ in range(list_formulas.NEWTON_TERMS):
            term = softmax.add_newton_term(term)
    softmax.add_terms(add)


def multiclass(plan: DevicePlan, add: AddTerms, grades: np.ndarray) -> None:
    """Apply `Multiclass`, for which each row's scores are a list with one right answer."""
    n_rows, n_grades = plan.shape
    cells = Segments(plan.program, np.full(n_rows, n_grades))
    is_grade = grades[:, None] == np.arange(n_grades)
    softmax = _Softmax(plan, cells, plan.program.constant(is_grade.ravel(), np.float32))
    softmax.add_terms(add, bounded=False)


class _Softmax:
    """Steps for the cross-entropy between each list's softmax and its shares of the targets."""

    def __init__(self, plan: DevicePlan, lists: Segments, targets: Buffer) -> None:
        self._plan = plan
        self._lists = lists
        self._targets = targets
        self._best = lists.maxima(lambda item, _: plan.scores[item])
        self._total_exp = lists.sums(lambda item, owner: np.exp(-self._shortfall(item, owner)))
        self._total_target = lists.sums(lambda item, _: targets[item])
        self._chances = plan.program.buffer(lists.n_items, np.float64)
        self.slopes = plan.program.buffer(lists.n_items, np.float64)

        @plan.program.for_each(lists.n_items)
        def softmax_slope(item: Symbol) -> None:
            owner = lists.owner[item]
            chance = np.exp(-self._shortfall(item, owner)) / self._total_exp[owner]
            total_target = self._total_target[owner]
            self._chances[item] = chance
            self.slopes[item] = list_formulas.softmax_slope(chance, targets[item], total_target)

    def _shortfall(self, item: Symbol, owner: Symbol) -> Symbol:
        return self._best[owner] - self._plan.scores[item]

    def add_newton_term(self, term: Buffer) -> Buffer:
        """Add the term after this one of XE-NDCG's series to the slopes, and return it."""
        lists = self._lists
        next_term = lists.program.buffer(lists.n_items, np.float64)

        def step_of(item: Symbol) -> Symbol:
            return list_formulas.newton_step(term[item], self._chances[item])

        total_steps = lists.sums(lambda item, _: step_of(item))

        @lists.program.for_each(lists.n_items)
        def newton_term(item: Symbol) -> None:
            total_step = total_steps[lists.owner[item]]
            value = list_formulas.newton_term(step_of(item), total_step, self._chances[item])
            next_term[item] = value
            self.slopes[item] += value

        return next_term

    def add_terms(self, add: AddTerms, bounded: bool = True) -> None:
        """Add the results. A list with no target is left out, and its first item has its loss."""
        lists = self._lists
        if self._plan.precise:
            shortfalls = lists.sums(lambda i, owner: self._targets[i] * self._shortfall(i, owner))

        @lists.program.for_each(lists.n_items)
        def softmax_terms(item: Symbol) -> None:
            owner = lists.owner[item]
            total_target = self._total_target[owner]
            slope = self.slopes[item]
            if bounded:
                curvature = list_formulas.bounded_curvature(self._chances[item], slope)
            else:
                curvature = list_formulas.softmax_curvature(self._chances[item])
            value: Number = 0.0
            if self._plan.precise:
                total_exp = self._total_exp[owner]
                loss = list_formulas.cross_entropy(total_exp, shortfalls[owner], total_target)
                value = np.where(item == lists.offsets[owner], loss, 0)
            terms = (np.where(total_target > 0, term, 0) for term in (value, slope, curvature))
            add(item, *terms)
