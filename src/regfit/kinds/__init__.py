"""The kinds of model. A folder's `__init__` declares it without NumPy, and its `solver` fits it."""

from regfit.kinds import bayes, curve, glm, linear, mixed, penalised
from regfit.kinds.kind import Kind

KINDS: dict[str, Kind] = {each.KIND.name: each.KIND for each in (linear, curve, mixed, glm, penalised, bayes)}
