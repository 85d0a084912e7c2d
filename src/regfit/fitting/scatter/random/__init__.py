"""Random effects, nested or crossed.

choice, design   what varies: as --random says, or as the design and the data do
screen           which of many slopes are worth a fit
crossing         small factors that cross a nest of others
groups           the random factors, their levels, and the sums over each level's rows
marginal         the rows' covariance with the effects integrated out, and its derivatives
modes            each level's estimated effects
effects          the scatter that estimates their variances
found, report    what follows from those, and what is said of them
"""
