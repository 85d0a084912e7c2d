"""--stack takes the columns that were named, and no others."""

import pytest

import regfit

ONE_EACH = "line,r1,r2,r3,,\nWT,20,22,24,22,2\na,14,16,21,17,3.6\n"
COVERED = "line,Height,,,,\nWT,20.1,22.3,24.2,22.20,2.05\na,14.0,16.5,20.5,17.00,3.28\n"


@pytest.mark.parametrize(
    "text, y, options",
    [
        (ONE_EACH, "r1..r3", {}),
        (ONE_EACH, "r1,r2,r3", {}),
        (COVERED, "@2..@4", {}),
        (COVERED, "Height", {}),
        (ONE_EACH.partition("\n")[2], "@2..@4", {"no_header": True}),
    ],
)
def test_a_mean_and_sd_beside_the_replicates_stay_out(write, text, y, options):
    fit = regfit.fit(write(text), y, stack="rep", compare="@1", **options)
    assert fit.n == 6 and [row.estimate for row in fit.means] == pytest.approx([22.1, 17], abs=0.11)


def test_what_is_left_out_is_named(write):
    fit = regfit.fit(write(ONE_EACH), "r1..r3", "1", stack="rep")
    assert "@2..@6" in dict(fit.notices)["unused_replicates"]


def test_a_heading_still_covers_its_replicates(write):
    text = "dose,WT,,,tir1,,\n0,2.1,2.3,2.8,2.0,2.2,1.7\n1,3.9,4.4,4.0,2.6,2.4,2.9\n"
    for y in ("WT..tir1", "@2..@7"):
        fit = regfit.fit(write(text), y, "genotype", stack="genotype")
        assert (fit.n, list(fit.estimates)[1:]) == (12, ["genotype[tir1]"])


def test_a_range_of_numbers_takes_only_numbers(write):
    name = write(
        "site,2019,rm,2020,rm,2021,rm\nA,86,8,75,8,74,9\nB,80,8,79,7,70,9\nC,81,8,71,8,77,9\nD,1,1,2,1,4,1\n"
    )
    assert regfit.fit(name, "2019..2021", "year", stack="year", where="site==A").estimates[
        "year"
    ] == pytest.approx(-6)
    assert list(regfit.fit(name, "2021", "2019..2020").estimates)[1:] == ["2019", "2020"]


BODY = "0,2.1,2.3,2.0,2.2\n1,3.9,4.4,2.6,2.4\n2,6.2,5.8,3.1,3.3\n"


@pytest.mark.parametrize("upper", ["dose,WT,,tir1,", "dose,WT,WT,tir1,tir1"])
@pytest.mark.parametrize("lower", [",rep1,rep2,rep1,rep2", ",1,2,1,2"])
@pytest.mark.parametrize("y", ["@2..@5", "WT..tir1"])
def test_two_rows_of_headings(write, upper, lower, y):
    name = write(f"{upper}\n{lower}\n{BODY}")
    with pytest.raises(regfit.UsageError, match="genotype,replicate"):
        regfit.fit(name, y, "genotype", stack="genotype")
    fit = regfit.fit(name, y, "genotype,factor(rep)", stack="genotype,rep")
    assert fit.n == 12 and list(fit.estimates.values())[1:] == pytest.approx([-9.1 / 6, 0.5 / 6])
