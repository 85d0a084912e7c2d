"""Windows of daily values, against pandas' slices by date, and their search against trying each one."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import BLOSSOM, SAMPLES, close, codes, csv_rows, run, same_fit

import regfit

YEARS = np.arange(1991, 2021)


def weather(seed=0):
    days = pd.date_range("1989-01-01", "2021-12-31")
    random = np.random.default_rng(seed)
    season = 14 - 10 * np.cos(2 * np.pi * (days.day_of_year - 20) / 365)
    rain = random.gamma(1, 8, len(days)) * (random.random(len(days)) < 0.3)
    return pd.DataFrame(
        {"date": days, "t": (season + random.normal(0, 3, len(days))).round(1), "rain": rain.round(1)}
    )


DAILY = weather()


def between(first, last, column="t", daily=DAILY):
    """For each year, the days from one date to another, which are formatted with that year and the one
    before."""
    values = daily.set_index("date")[column]
    return [values[first.format(year, year - 1) : last.format(year, year - 1)] for year in YEARS]


def values_of(term, daily=DAILY, **options):
    main = {"year": YEARS, "y": np.sin(YEARS)}
    rows = regfit.fit(main, "y", term, join=daily, show="rows", **options).table("rows").lists
    return np.array(list(rows.values())[2], float)


@pytest.mark.parametrize(
    ("span", "first", "last"),
    [
        ("02-14..03-25", "{0}-02-14", "{0}-03-25"),
        ("feb", "{0}-02", "{0}-02"),
        ("2月1日..2月28日", "{0}-02-01", "{0}-02-28"),
        ("2/1..2/29", "{0}-02", "{0}-02"),
        ("November..feb", "{1}-11", "{0}-02"),
        ("12-31..01-01", "{1}-12-31", "{0}-01-01"),
        ("03-01..02-28", "{1}-03-01", "{0}-02-28"),
        ("03-03", "{0}-03-03", "{0}-03-03"),
        ("jun..aug,-1", "{1}-06", "{1}-08"),
    ],
)
def test_means_and_sums(span, first, last):
    close(values_of(f"mean(t,{span})"), [days.mean() for days in between(first, last)])
    close(
        values_of(f"sum(max(t-5,0),{span})"),
        [(days - 5).clip(0).sum() for days in between(first, last)],
        atol=1e-12,
    )


def day_reached(days, amount, year):
    return (days.index[days.cumsum().round(6) >= amount][0] - pd.Timestamp(year - 1, 12, 31)).days


def test_reach_within_a_year_and_across_new_year():
    close(
        values_of("reach(t,600,02-01)"),
        list(map(day_reached, between("{0}-02", "{0}-12"), [600] * 30, YEARS, strict=True)),
    )
    chill = [
        day_reached(days < 6, 40, year) for days, year in zip(between("{1}-11", "{0}-06"), YEARS, strict=True)
    ]
    close(values_of("reach(t<6,40,11-01)"), chill)
    close(
        values_of("reach(t,300,09-01)"),
        list(map(day_reached, between("{0}-09", "{0}-12"), [300] * 30, YEARS, strict=True)),
    )
    before = list(map(day_reached, between("{1}-09", "{0}-01"), [300] * 30, YEARS, strict=True))
    close(values_of("reach(t,300,09-01,-1)"), before)


def test_a_saved_reach_keeps_the_year_that_the_fit_chose():
    fit = regfit.fit(
        {"year": YEARS, "y": np.sin(YEARS)}, "y", "reach(t<6,40,11-01)", join=DAILY, save="m.json"
    )
    cold = DAILY.assign(t=0)  # it would get there on 10 December
    close(
        regfit.predict("m.json", at={"year": 2000}, join=cold)["predicted"],
        fit.coefficients[0].estimate - 21 * fit.coefficients[1].estimate,
    )


def test_an_amount_that_is_met_exactly_is_reached():
    tenths = DAILY.assign(t=0.1 + (DAILY.date.dt.year % 2) * 0.1)
    close(values_of("reach(t,1,01-01)", tenths), np.where(YEARS % 2, 5, 10))


def test_every_form_of_the_days_gives_the_same():
    wanted, dates = values_of("mean(t,dec..mar)"), DAILY.date.dt
    parts = DAILY.drop(columns="date")
    for daily in (
        parts.assign(年=dates.year, 月=dates.month, 日=dates.day),
        parts.assign(YEAR=dates.year, DOY=dates.day_of_year),
        parts.assign(when=dates.strftime("%d.%m.%Y")),
        parts.assign(when=dates.strftime("%Y/%-m/%-d 09:00")).sample(frac=1, random_state=0),
    ):
        daily.to_csv("w.csv", index=False)
        close(values_of("mean(t,dec..mar)", "w.csv"), wanted)


def test_a_year_that_lacks_a_day_is_lost_and_named():
    gaps = DAILY[DAILY.date != "1996-02-29"].assign(t=lambda days: days.t.where(days.date != "2003-02-10"))
    fit = regfit.fit({"year": YEARS, "y": np.sin(YEARS)}, "y", "mean(t,feb)", join=gaps)
    assert fit.n == 28 and any("as missing: 1996, 2003." in notice.message for notice in fit.notices)
    found = regfit.predict(fit, at={"year": [2002, 2003, 2050]}, join=gaps)
    assert (
        np.isnan(found["predicted"]).tolist() == [False, True, True]
        and "2003, 2050" in found.notices[0].message
    )


def test_a_day_that_is_there_twice_is_an_error():
    with pytest.raises(
        regfit.DataError, match=r"1989-01-06 is there twice: the data, row 6, and the data, row 12054"
    ):
        values_of("mean(t,feb)", pd.concat([DAILY, DAILY[5:6]]))


def test_sites_have_their_own_weather():
    other = weather(1)
    daily = pd.concat([DAILY.assign(site=1), other.assign(site=2)])
    main = pd.DataFrame(
        {"year": np.tile(YEARS, 2), "site": np.repeat([2.0, 1.0], 30), "y": np.sin(np.arange(60))}
    )
    means = [days.mean() for each in (other, DAILY) for days in between("{0}-03", "{0}-03", daily=each)]
    fit = regfit.fit(main, "y", "mean(t,mar)", join=daily)
    close(list(fit.estimates.values()), np.polyfit(means, main.y, 1)[::-1])


def test_a_december_date_takes_its_seasons_weather():
    dates = [pd.Timestamp(year, 1, 1) + pd.Timedelta(days=int(9 * np.sin(year))) for year in YEARS]
    by_date = regfit.fit({"day": dates}, "doy(day,10-01)", "mean(t,nov,-1)", join=DAILY)
    same_fit(
        by_date, regfit.fit({"day": dates, "year": YEARS}, "doy(day,10-01)", "mean(t,nov,-1)", join=DAILY)
    )


def test_the_hints_for_the_year_can_be_followed():
    main = {
        "sown": pd.to_datetime(list(map(str, YEARS - 1)), format="%Y"),
        "cut": pd.to_datetime(list(map(str, YEARS)), format="%Y"),
        "y": np.sin(YEARS),
    }
    with pytest.raises(regfit.UsageError, match="on='sown=date'"):
        regfit.fit(main, "y", "mean(t,feb)", join=DAILY)
    wanted = regfit.fit({"season": YEARS, "y": main["y"]}, "y", "mean(t,feb)", join=DAILY, on="season=year")
    same_fit(regfit.fit(main, "y", "mean(t,feb)", join=DAILY, on="cut=date"), wanted)


def test_the_sample_weather_agrees_and_a_saved_model_asks_for_it():
    daily = SAMPLES / "daily_weather.csv"
    run("fit", BLOSSOM, "--join", daily, "-y", "temp_mar", "-x", "mean(temp,mar)", "--save", "m.json")
    assert "--join" in run("predict", "m.json", "--at", "year=2025", status=2).err
    for flags in (("--at", "year=2025", "--join", daily), ("--at", "mean(temp,mar)=9.6")):
        close(csv_rows(run("predict", "m.json", *flags).out)[0]["predicted"], 9.6, 0.002)


@settings(max_examples=150)
@given(
    st.sampled_from(["mean", "sum", "reach", "windows"]),
    st.lists(st.sampled_from([*"t,,,()-.0129`月", "..", "feb", "02-29", "12-01", "-1"]), max_size=9),
)
def test_any_window_is_read_or_refused(function, pieces):
    with suppress(regfit.RegfitError):
        found = regfit.select(
            {"year": YEARS, "y": np.sin(YEARS)}, "y", f"{function}(t,{''.join(pieces)})", join=DAILY[::-1]
        )
        assert found.n <= 30


def bloom(seed, first, last, effect=3.0):
    means = np.array([days.mean() for days in between(first, last)])
    return pd.DataFrame(
        {"year": YEARS, "y": effect * means + 0.2 * YEARS + np.random.default_rng(seed).normal(size=30)}
    )


@pytest.mark.parametrize(
    ("span", "first", "last", "true"),
    [
        ("02-20..03-08", "{0}-02-20", "{0}-03-08", ("{0}-02-25", "{0}-03-04")),
        ("12-22..01-08", "{1}-12-22", "{0}-01-08", ("{1}-12-24", "{1}-12-29")),
    ],
)
def test_the_search_is_that_of_fitting_every_window(span, first, last, true):
    main = bloom(0, *true).assign(w=np.linspace(1, 3, 30))
    fit = regfit.select(main, "y", f"windows(t,{span})", keep="year", weights="w", join=DAILY)
    days, criteria = between(first, last), []
    names = list(days[0].index.strftime("%m-%d"))
    places = [list(each.index.strftime("%m-%d")) for each in days]
    for i, j in zip(*np.triu_indices(len(names)), strict=True):
        x = [
            each.iloc[known.index(names[i]) : known.index(names[j]) + 1].mean()
            for each, known in zip(days, places, strict=True)
        ]
        criteria.append(
            regfit.fit(main.assign(x=x), "y", "year,x", weights="w", scatter="equal").statistics.bic
        )
    best = fit.selection.best
    close(
        [row.value for row in best[:-1]], np.sort(criteria)[: len(best) - 1] + 2 * np.log(len(criteria)), 1e-8
    )
    assert len(best) - 1 == np.count_nonzero(np.array(criteria) <= min(criteria) + 2)
    # The chosen term, typed as it is printed, is the same model.
    same_fit(fit, regfit.fit(main, "y", fit.selection.selected, weights="w", join=DAILY))


def test_two_quantities_each_get_a_window_or_none():
    main = bloom(1, "{0}-03-01", "{0}-03-20", 4)
    wet = main.assign(y=main.y + [2 * days.mean() for days in between("{0}-01-10", "{0}-01-24", "rain")])
    terms = "windows(t,jan..mar),windows(rain,jan..mar)"
    both, one = (
        regfit.select(rows, "y", terms, keep="year", join=DAILY).selection.selected for rows in (wet, main)
    )
    assert both[1].startswith("mean(t,03-01..03-") and both[2] == "mean(rain,01-10..01-24)"
    assert one == regfit.select(main, "y", "windows(t,jan..mar)", keep="year", join=DAILY).selection.selected


def test_rows_of_one_year_count_once_and_a_kept_term_within_years_is_allowed_for():
    main, age = bloom(2, "{0}-02-01", "{0}-02-20"), np.random.default_rng(0).uniform(size=150)
    many = main.loc[main.index.repeat(5)].assign(age=age).assign(y=lambda rows: rows.y + 40 * rows.age)
    one, five = (
        regfit.select(rows, "y", "windows(t,jan..mar)", keep=keep, join=DAILY).selection
        for rows, keep in ((main, "year"), (many, "year,age"))
    )
    assert one.selected[-1] == five.selected[-1] and one.selected[-1].startswith("mean")
    close(one.value, five.value, 1e-7)


def test_counts_find_their_window():
    means = np.array([days.mean() for days in between("{0}-02-01", "{0}-02-20")])
    main = {"year": YEARS, "y": np.random.default_rng(0).poisson(300 * np.exp(0.4 * (means - 4)))}
    fit = regfit.select(main, "y", "windows(t,jan..mar)", family="poisson", join=DAILY)
    assert fit.selection.selected == ["mean(t,02-01..02-20)"]


def test_folds_repeat_the_whole_search():
    main = bloom(3, "{0}-02-01", "{0}-02-20").assign(fold=YEARS % 3)
    found = regfit.select(
        main, "y", "windows(t,jan..mar)", keep="year", join=DAILY, fold_column="fold"
    ).selection
    errors = []
    for fold in range(3):
        fit = regfit.select(
            main[main.fold != fold], "y", "windows(t,jan..mar)", keep="year", join=DAILY, scatter="equal"
        )
        errors += list(regfit.predict(fit, main[main.fold == fold], join=DAILY)["residual"])
    close(found.cross_validation.cv_error, np.mean(np.square(errors)))


def test_noise_has_no_window_and_no_warning_of_optimism():
    fit = regfit.select(
        {"year": YEARS, "y": np.random.default_rng(0).normal(size=30)}, "y", "windows(t,dec..mar)", join=DAILY
    )
    assert (
        fit.selection.selected == []
        and "optimistic_p_values" not in codes(fit)
        and "none does better" in repr(fit)
    )


def test_a_few_years_of_noise_seldom_give_a_window():
    random, daily = np.random.default_rng(1), DAILY[DAILY.date < "1998"]
    fits = [
        regfit.select({"year": YEARS[:6], "y": random.normal(size=6)}, "y", "windows(t,jan..mar)", join=daily)
        for _ in range(60)
    ]
    assert sum(bool(fit.selection.selected) for fit in fits) <= 8  # 5% is 3


def test_the_map_is_drawn():
    run(
        "select",
        BLOSSOM,
        "--join",
        SAMPLES / "daily_weather.csv",
        "-y",
        "bloom_doy",
        "-x",
        "windows(temp,dec..mar)",
        "--plot",
        "p.svg",
    )
    assert {"first day", "last day", "02-01", "R²"} <= set(
        re.findall(">([^<]+)</text>", Path("p.svg").read_text())
    )


@pytest.mark.parametrize(
    ("command", "terms", "words"),
    [
        (regfit.fit, "windows(t,feb)", "needs regfit select"),
        (regfit.select, "windows(t,feb),year", "go in keep"),
        (regfit.select, "log(windows(t,feb))", "only other windows"),
        (regfit.fit, "mean(t,02-30..03-01)", "Write it as in"),
        (regfit.fit, "mean(t,02-29..03-01)", "cannot start on 29 February"),
    ],
)
def test_refusals(command, terms, words):
    with pytest.raises(regfit.UsageError, match=words):
        command({"year": YEARS, "y": np.sin(YEARS)}, "y", terms, join=DAILY)
