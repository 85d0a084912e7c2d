"""The family that a call asks for."""

from functools import partial

from regfit.errors import UsageError, listing
from regfit.fitting.family import LINKS_OF, FamilySettings
from regfit.fitting.family.normal import Normal
from regfit.fitting.parts import FamilyChoice
from regfit.settings import Given
lazy from regfit.fitting.family.distributions import DISTRIBUTIONS
lazy from regfit.fitting.family.generalised import Generalised


def family_for(given: Given, has_link: bool) -> FamilyChoice:
    """Without a link, the mean is that of the response itself."""
    settings = given.settings(FamilySettings)
    if settings.family is None:
        return FamilyChoice(lambda sample, _: Normal(sample), is_least_squares=True)
    distribution, links = DISTRIBUTIONS[settings.family], LINKS_OF[settings.family]
    if settings.link not in (None, *links):
        raise UsageError(f"--link {settings.link} cannot be used with this --family; use {listing(links)}.")
    link = (settings.link or links[0]) if has_link else "identity"
    is_yes_or_no = distribution.is_yes_or_no and settings.trials is None
    may_be_overdispersed = distribution.may_be_overdispersed(settings.trials is not None)
    return FamilyChoice(partial(Generalised, distribution, link), False, is_yes_or_no, may_be_overdispersed)
