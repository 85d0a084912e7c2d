"""Fits a mean, a family and a scatter together: first with the rows taken as independent, and then under the
scatter. Least squares needs only one pass, and anything else the `loop`."""

from regfit.fitting.parts import Family, Mean, Optimum, Scatter, Setting
lazy from regfit.fitting.loop import Found, alternate, descend
lazy from regfit.fitting.path import Position


class Core:
    """One mean and family, with any scatter."""

    def __init__(
        self, mean: Mean, family: Family, is_least_squares: bool, is_for_comparing: bool = False
    ) -> None:
        """For comparing models, the likelihood is the full one, and under separation it is taken at its
        limit."""
        self._mean, self._family, self._is_for_comparing = mean, family, is_for_comparing
        self._is_least_squares = is_least_squares
        self._independent: Found | None = None

    def fit(self, scatter: Scatter) -> Optimum:
        mean, is_exact = self._mean, self._is_least_squares and self._mean.is_linear
        needs_no_loop = is_exact or (self._is_least_squares and not scatter.moves_estimates)
        if needs_no_loop and (solution := mean.least_squares(scatter.varying)):
            spread = scatter.estimate(self._setting(self._family, True), solution.solved, None)
            return Optimum(solution, self._family, scatter, spread)
        found = self._independent = self._independent or self._fit_independent_rows()
        if scatter.moves_estimates:
            start = Position(found.solution.parameters.hi)
            separation, setting = found.separation, self._setting(found.family, False)
            found = alternate(mean, found.family, start, start, separation is not None, scatter, setting)
            found = found._replace(separation=separation)
        notice, idle_df = found.separation or (None, 0)
        setting = self._setting(found.family, True)._replace(idle_df=idle_df)
        spread = found.spread or scatter.estimate(setting, found.solution.solved, None)
        return Optimum(found.solution, found.family, scatter, spread.settled(), notice, idle_df)

    def _setting(self, family: Family, is_exact: bool) -> Setting:
        weight_slopes = None if self._is_least_squares else family.weight_slopes
        return Setting(self._mean.sample, not self._is_for_comparing, is_exact, weight_slopes)

    def _fit_independent_rows(self) -> Found:
        mean, family = self._mean, self._family
        if self._is_least_squares and (solution := mean.least_squares(())):
            return Found(solution, family)
        start = mean.first_guess(family.working, family.typical_value)
        safe, guess = Position(start.safe), Position(start.guess)
        found = descend(mean, family, safe, guess, start.rank, self._is_for_comparing)
        if found.separation is None or self._is_for_comparing:
            return found
        return alternate(mean, family, safe, guess, is_firth=True)._replace(separation=found.separation)
