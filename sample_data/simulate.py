"""Write the sample files again. README.md in this folder states what they are drawn from."""

import csv
from datetime import date, timedelta
from pathlib import Path

import numpy as np

HERE = Path(__file__).parent


def write(name, header, rows):
    (HERE / name).write_text("\n".join([header, *rows, ""]), newline="\n")


def auxin(random):
    rows = []
    for genotype, at_one, slope in (("WT", 6.0, 2.4), ("tir1", 4.4, 0.9)):
        for dose in (0, 0.03, 0.1, 0.3, 1, 3, 10):
            mean = at_one + slope * np.log10(dose) if dose else 2.0
            rows += [f"{genotype},{dose},r{i},{random.normal(mean, 0.4):.2f}" for i in range(1, 5)]
    write("auxin.csv", "genotype,dose,replicate,elongation", rows)


def cherry_blossom(random):
    rows = []
    for year in range(1975, 2025):
        warmth = 0.03 * (year - 2000) + random.normal(0, 0.6)
        january, february, march = np.round(np.array([5.6, 6.3, 9.4]) + warmth + random.normal(0, 0.8, 3), 1)
        rain, sun = random.gamma(8, 14), random.normal(170, 22)
        day = round(random.normal(126 - 1.7 * february - 2.9 * march - 0.02 * sun, 1.8))
        bloom = date(year, 1, 1) + timedelta(day - 1)
        rows.append(f"{year},{bloom},{day},{january},{february},{march},{rain:.1f},{sun:.1f}")
    weather = "temp_jan,temp_feb,temp_mar,rain_mar,sun_mar"
    write("cherry_blossom.csv", f"year,bloom_date,bloom_doy,{weather}", rows)
    new = ["cold,4.6,5.2,8.1,120.0,150.0", "usual,5.8,6.5,9.6,110.0,170.0", "hot,8.5,9.8,13.5,90.0,200.0"]
    write("cherry_blossom_new.csv", f"spring,{weather}", new)


def standard_curve(random):
    def reading(conc):
        return f"{random.normal(0.045 + 0.00092 * conc, 0.008):.3f}"

    standards = [conc for conc in (25, 50, 125, 250, 500, 750, 1000) for _ in range(3)]
    write("standard_curve.csv", "conc,absorbance", [f"{conc},{reading(conc)}" for conc in standards])
    unknowns = [
        (name, conc) for name, conc in (("leaf", 310), ("root", 640), ("seed", 1400)) for _ in range(2)
    ]
    write("unknowns.csv", "sample,absorbance", [f"{name},{reading(conc)}" for name, conc in unknowns])


def rooting(random):
    doses = [dose for dose in (0.25, 0.5, 1, 2, 4, 8) for _ in range(4)]
    rows = [f"{dose},12,{random.binomial(12, 1 / (1 + np.exp(0.5 - 1.3 * np.log(dose))))}" for dose in doses]
    write("rooting.csv", "dose,cuttings,rooted", rows)


def root_growth(random):
    rows = []
    for genotype, ec50 in (("WT", 30), ("tir1", 150)):
        for dose in (0, 1, 3, 10, 30, 100, 300, 1000, 3000):
            mean = 4 + 36 / (1 + (dose / ec50) ** 1.2)
            rows += [f"{genotype},{dose},{random.normal(mean, 1.8):.1f}" for _ in range(4)]
    write("root_growth.csv", "genotype,auxin_nM,root_mm", rows)


def seedlings(random):
    rows = []
    for i, (treatment, mean) in enumerate((("control", 20), ("GA3", 27), ("NPA", 19), ("PAC", 12))):
        for plate in range(3 * i + 1, 3 * i + 4):
            plate_mean = random.normal(mean, 1.5)
            rows += [f"{treatment},p{plate},{random.normal(plate_mean, 2):.1f}" for _ in range(10)]
    write("seedlings.csv", "treatment,plate,height_mm", rows)


def time_course(random):
    rows = []
    for i, (genotype, rate) in enumerate((("WT", 6.0), ("tir1", 4.8))):
        for plant in range(8 * i + 1, 8 * i + 9):
            start, slope = random.normal((4, rate), (1, 0.7))
            rows += [
                f"{genotype},p{plant},{day},{random.normal(start + slope * day, 1):.1f}" for day in range(7)
            ]
    write("time_course.csv", "genotype,plant,day,root_mm", rows)


def daily_weather(random):
    """December to March, with the monthly figures of cherry_blossom.csv. 2025 is a usual spring."""
    with open(HERE / "cherry_blossom.csv") as file:
        springs = {int(row["year"]): row for row in csv.DictReader(file)}
    springs[2025] = {"temp_jan": 5.8, "temp_feb": 6.5, "temp_mar": 9.6, "rain_mar": 110.0}
    rows = []
    for year, spring in springs.items():
        days = np.arange(f"{year - 1}-12-01", f"{year}-04-01", dtype="datetime64[D]")
        months = days.astype("datetime64[M]").astype(int) % 12 + 1
        spells = np.convolve(random.normal(0, 1.6, len(days) + 19), 0.6 ** np.arange(20), "valid")
        temperature = 5.4 + 0.0013 * (np.arange(len(days)) - 50) ** 2 + spells
        rain = random.gamma(0.8, 9, len(days)) * (random.random(len(days)) < 0.35)
        for month, name in enumerate(("temp_jan", "temp_feb", "temp_mar"), 1):
            temperature[months == month] += float(spring[name]) - temperature[months == month].mean()
        rain[months == 3] *= float(spring["rain_mar"]) / rain[months == 3].sum()
        rain = np.diff(rain.cumsum().round(1), prepend=0)  # so that rounding keeps the sum
        rows += [
            f"{day},{warmth:z.1f},{fall:.1f}"
            for day, warmth, fall in zip(days, temperature, rain, strict=True)
        ]
    write("daily_weather.csv", "date,temp,rain", rows)


def elisa_plate(random):
    standards = np.array([0, 15.6, 31.25, 62.5, 125, 250, 500, 1000])
    unknowns = np.geomspace(40, 600, 8).round()
    conc = np.column_stack([standards] * 3 + [unknowns] * 3)
    mean = 0.06 + 2.4 * conc**1.1 / (conc**1.1 + 300**1.1)
    readings = random.normal(mean, np.hypot(0.004, 0.03 * mean))
    grids = {
        "OD": [[f"{reading:.3f}" for reading in row] for row in readings],
        "conc": [[f"{standard:g}"] * 3 for standard in standards],
        "sample": [["standard"] * 3 + [f"S{i}"] * 3 for i in range(1, 9)],
    }
    lines = []
    for name, grid in grids.items():
        lines.append(",".join([name, *map(str, range(1, 13))]))
        lines += [
            ",".join([letter, *row, *[""] * (12 - len(row))])
            for letter, row in zip("ABCDEFGH", grid, strict=True)
        ]
        lines.append("," * 12)
    write("elisa_plate.csv", lines[0], lines[1:-1])


def three_runs(random):
    doses, rows = np.array([0, 3, 10, 30, 100, 300, 1000, 3000]), []
    for run in range(1, 4):
        vigour, sensitivity = random.normal(0, 2.5), np.exp(random.normal(0, 0.15))
        for genotype, untreated, ec50 in (("WT", 42, 30), ("tir1", 32, 150)):
            mean = 4 + (untreated + vigour - 4) / (1 + (doses / (ec50 * sensitivity)) ** 1.2)
            lengths = random.normal(mean, 1.8, (10, len(doses)))
            rows += [f"{run},{genotype}," + ",".join(f"{length:.1f}" for length in row) for row in lengths]
    write("three_runs.csv", "run,genotype,Mock,3 nM,10 nM,30 nM,100 nM,300 nM,1 uM,3 uM", rows)


def germination(random):
    rows = []
    for treatment, share in (("water", 0.85), ("ABA", 0.3), ("ABA+GA", 0.65), ("GA", 0.9)):
        chances = random.beta(25 * share, 25 * (1 - share), 6)
        rows += [f"{treatment},50,{random.binomial(50, chance)}" for chance in chances]
    write("germination.csv", "treatment,sown,germinated", rows)


if __name__ == "__main__":
    samples = (auxin, cherry_blossom, standard_curve, rooting, root_growth, seedlings, time_course)
    for seed, simulate in enumerate((*samples, daily_weather, elisa_plate, three_runs, germination)):
        simulate(np.random.default_rng(seed))
