"""The results of groups that were fitted together."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from regfit.errors import Notice
from regfit.fitting.parts import Family
from regfit.fitting.together import Scatters
from regfit.inference.estimates import Estimates, baselines, estimate, test_name
from regfit.inference.fitted import Finding, Fitted, with_every_statistic
from regfit.model.linear import LinearPredictor
from regfit.model.predictor import Model
from regfit.results.fit import Account, Fit, Story
from regfit.results.narrative import sum_of_terms
from regfit.results.table import ResultTable
from regfit.sample.sample import Sample


class Fits:
    """A `Batch`. Its tables are ready, and each `Fit` is made when it is asked for."""

    def __init__(self, whole: Sample, scatters: Scatters, level: float) -> None:
        solutions, self._amended, covariance = scatters.solutions, scatters.amended, scatters.covariance
        moments = solutions.moments
        family: Family = solutions.family
        self._sample, self._scale = whole, family.scale
        self._estimates = estimate(moments, solutions.factor, solutions.slopes, covariance)
        self._account, self._statistics = family.accounts(solutions)
        self.size = len(moments.n)
        self._moments = moments
        self._level = level
        self._rows = solutions.sample
        self.tables = {"coefficients": family.with_ratios(self._estimates.table(level))}
        self.tables |= {"statistics": with_every_statistic(self._statistics)} if scatters.is_plain else {}
        self._method = {"name": "", "level": level, "test": test_name(covariance), **self._account.method}
        self._method |= {"scatter": scatters.name, **baselines(moments)}
        self._roots = covariance.spread(self._estimates.parameter_contrasts)
        self._dfs = np.broadcast_to(np.asarray(covariance.residual_df, float), self.size).tolist()
        self._mean_weights = moments.mean_weight.tolist()
        self._tests = partial(solutions.tests, moments, solutions.factor, covariance)
        self._findings: list[Finding] = []
        self._alone: Callable[[Sample], Fitted] | None = None

    def finish(
        self, analyses: Sequence[Callable[[Fitted], Finding]], alone: Callable[[Sample], Fitted]
    ) -> None:
        """Runs analyses that take a leading axis. `alone` fits a group whose scatter has more to say."""
        for analysis in analyses:
            self._findings.append(finding := analysis(self._as_one()))
            self.tables |= finding.tables
        self._alone, self._rows = (None, None) if self._amended else (alone, self._rows)

    def _as_one(self) -> Fitted:
        """With one predictor for all, whose parameters are the coefficients as they are reported."""
        assert self._rows is not None
        design, estimates = self._moments.design, self._estimates
        fields = {
            "estimates": [],
            "parameters": np.zeros(len(design.names)),
            "ranges": self._moments.ranges[0],
        }
        as_reported: Estimates = estimates._replace(
            parameters=estimates.values, parameter_contrasts=estimates.contrasts
        )
        fitted = self._fitted(
            LinearPredictor.of(design, **fields), 0, self.tables["coefficients"], self._account
        )
        return fitted._replace(sample=self._rows, estimates=as_reported, tests=self._tests)

    def _fitted(
        self, predictor: LinearPredictor, n: int, coefficients: ResultTable, account: Account
    ) -> Fitted:
        model = Model("linear", self._sample.formula, self._scale, self._level, {"": predictor})
        story = Story(
            account.title,
            sum_of_terms,
            account.phrases,
            account.brief,
            account.details,
            allowance=account.allowance,
        )
        return Fitted(
            self._sample, model, n, self._method, coefficients, account.statistics, story, (), account.tables
        )

    def notices(self) -> Iterator[tuple[int, Notice]]:
        return (
            (place, notice)
            for finding in self._findings
            for notice in finding.notices
            for place in range(self.size)
        )

    def _of_group(self, tables: Mapping[str, Any], place: int) -> dict[str, ResultTable]:
        return {
            key: table[place * len(table) // self.size : (place + 1) * len(table) // self.size]
            for key, table in tables.items()
        }

    def fit(self, place: int) -> Fit:
        fitted = self._before_analyses(place)
        for finding in self._findings:
            fitted = fitted.with_finding(finding._replace(tables=self._of_group(finding.tables, place)))
        return fitted.result()

    def _before_analyses(self, place: int) -> Fitted:
        if self._amended is None:
            assert self._alone is not None and self._rows is not None
            with np.errstate(all="ignore"):  # the call may have returned by now
                return self._alone(self._rows.alone(place))
        moments, statistics = self._moments, self._statistics[place]
        (table,) = self._of_group({"": self.tables["coefficients"]}, place).values()
        df = self._dfs[place]
        of_readings = (
            {"sigma": statistics.sigma, "mean_weight": self._mean_weights[place]}
            if self._scale.has_normal_errors
            else {}
        )
        predictor = LinearPredictor.of(
            moments.design.moved(moments.origin[place]),
            estimates=table.data["estimate"],
            parameters=self._estimates.parameters[place],
            ranges=moments.ranges[place],
            root=self._roots[place],
            df=df if df < np.inf else None,
            **of_readings,
        )
        account = self._amended(place, self._account._replace(statistics=statistics._asdict()))
        return self._fitted(predictor, int(moments.n[place]), table, account)
