"""The normal family, whose likelihood is least squares."""

from functools import cached_property

from regfit.arrays import Array
from regfit.fitting.parts import Described, Family, Solution, Spread, Working
from regfit.formula.roles import response, role_or
from regfit.formula.rows import Rows
from regfit.inference.fitted import Likelihood
from regfit.model.scale import Scale
from regfit.numerics.criteria import log_likelihood
from regfit.results.fit import Account
from regfit.sample.sample import Sample


class Normal(Family):
    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._formula = sample.formula
        self.scale = Scale(sample.formula)

    @cached_property
    def weight(self) -> float:
        """Rounding is in proportion to the response's own size."""
        return 1e-9 * sum(self.working(rows, None).deviance for rows in self._sample.rows.stored())

    def working(self, rows: Rows, values: Array | None, by_newton: bool = False) -> Working:
        residuals = response(rows, self._formula) - (0.0 if values is None else values)
        weights = role_or(rows, self._formula, "weights", 1.0)
        return Working(
            residuals,
            weights,
            float((weights * role_or(rows, self._formula, "frequency", 1.0)) @ residuals**2),
        )

    def likelihood(self, solution: Solution) -> Likelihood:
        solved = solution.solved
        return Likelihood(
            float(log_likelihood(solution.deviance, solved.n, solved.log_weights)), solved.rank, 1
        )

    def account(self, solution: Solution, spread: Spread, described: Described) -> Account:
        return described.least_squares()
