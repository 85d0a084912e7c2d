"""Random effects, nested or crossed.

groups      the random factors, their levels, and the sums over each level's rows
marginal    the rows' covariance with the effects integrated out, and its derivatives
modes       each level's estimated effects
effects     the scatter that joins these, and what it reports
"""
