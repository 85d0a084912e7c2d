"""How a new reading varies about the mean, where one σ does not say it all."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from regfit.arrays import Array
from regfit.formula.rows import Rows


class Components(NamedTuple):
    """Its variance within a group, in parts: one for each level of some labels, or else a² and b² of
    a² + (b × mean)²."""

    variances: Array
    covariance: Array | None = None  # of their estimates, for Satterthwaite's df
    keys: Sequence[str] = ()
    members: Sequence[Sequence[str]] = ()  # for each part, its level of each label

    def at(self, rows: Rows, means: Array) -> tuple[Array, Array | None]:
        """Each row's variance, and its df if they are known."""
        if self.keys:
            parts = self._parts_of(rows)
            variance = self.variances[parts]
            uncertainty = None if self.covariance is None else np.diag(self.covariance)[parts]
        else:
            loadings = np.array([np.ones(rows.size), means**2])
            variance = self.variances @ loadings
            uncertainty = (
                None if self.covariance is None else ((self.covariance @ loadings) * loadings).sum(0)
            )
        return variance, None if uncertainty is None else np.fmax(2 * variance**2 / uncertainty, 1.0)

    def _parts_of(self, rows: Rows) -> Array:
        """A row whose level is unknown is given the widest."""
        parts = np.full(rows.size, self.variances.argmax())
        if all(key in rows.schema.labels for key in self.keys):
            names = [sorted(set(names)) for names in zip(*self.members, strict=True)]
            places = np.array([rows.level_index(*label) for label in zip(self.keys, names, strict=True)])
            for part, member in enumerate(self.members):
                parts[
                    (np.array(list(map(list.index, names, member, strict=True))) == places.T).all(axis=1)
                ] = part
        return parts


class Between(NamedTuple):
    """Its variance between random groups, as it comes from a new one."""

    varying: Sequence[tuple[str, bool]]  # the name of each thing that varies, and whether its logarithm does
    root: Array  # (varying, k): root @ root.T is their covariance

    def at(self, slope_by: Callable[[str, bool], Array]) -> Array:
        loadings = self.root.T @ np.array([slope_by(*each) for each in self.varying])
        return np.asarray(np.einsum("kn,kn->n", loadings, loadings))
