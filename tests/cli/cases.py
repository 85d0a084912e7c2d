"""One command for every kind of fit and every analysis."""

import shlex

from support import SAMPLES

SLOPES = "auxin.csv --y elongation --x genotype*log10(dose) --where dose>0"
ROOTING = "rooting.csv --y rooted --x log(dose) --family binomial --trials cuttings"
BLOSSOM = "cherry_blossom.csv --y bloom_doy"
COMMANDS = {
    "least squares": f"fit {SLOPES} --anova --diagnostics",
    "robust": f"fit {SLOPES} --robust hc3 --anova --level 0.9",
    "clusters": f"fit {SLOPES} --cluster dose --anova",
    "groups": "fit auxin.csv --y elongation --x dose --by genotype --diagnostics",
    "many groups": "fit cherry_blossom.csv --y temp_mar --x 1 --by bloom_doy",
    "binomial": f"fit {ROOTING} --anova --diagnostics",
    "poisson": "fit rooting.csv --y rooted --x log(dose) --family poisson --offset log(cuttings)",
    "gamma": "fit auxin.csv --y elongation --x genotype --family gamma --anova",
    "bayes": "fit standard_curve.csv --y absorbance --bayes",
    "curve": "fit root_growth.csv --y root_mm --x auxin_nM,genotype --curve 4pl --share top,bottom --anova",
    "curves": "select root_growth.csv --y root_mm --x auxin_nM --curve 4pl --curve exponential",
    "estimate": "fit standard_curve.csv --y absorbance --estimate intercept_as_conc=@1/@2",
    "compare": "fit seedlings.csv --y height_mm --compare treatment --anova",
    "random": "fit seedlings.csv --y height_mm --compare treatment --random plate --anova",
    "slopes": "fit time_course.csv --y root_mm --compare genotype --slope day --random plant",
    "unequal": "fit root_growth.csv --y root_mm --compare genotype --scatter genotype --anova",
    "assay": "fit standard_curve.csv --y absorbance --calibration --versus poly(conc,2) --folds 4",
    "relative": "fit auxin.csv --y elongation --compare genotype|dose --relative dose=0",
    "windows": f"select {BLOSSOM} --join {SAMPLES}/daily_weather.csv --x windows(temp,dec..mar) --folds 5",
    "ridge": f"fit {BLOSSOM} --ridge 3",
    "lasso": f"fit {BLOSSOM} --lasso 1se",
    "stepwise": f"select {BLOSSOM} --folds 5",
    "subsets": f"select {BLOSSOM} --method all-subsets --each-size",
}


def arguments(name):
    command, file, *rest = shlex.split(COMMANDS[name])
    return command, SAMPLES / file, *rest
