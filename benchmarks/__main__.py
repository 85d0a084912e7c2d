"""Run regfit and each installed peer in turn, check that they agree, and print median ratios."""

import argparse
import math
import statistics
import sys

from benchmarks.cases import CASES, REGFIT
from benchmarks.timing import FOLDER, data_file, run

SLOW_SECONDS = 5  # a slower peer is run only once


def measure(commands, repeats):
    """Take turns, so that drift in the machine's speed falls on all alike. The first turn only warms up."""
    runs = [[run(command, FOLDER / f"{i}.out")] for i, command in enumerate(commands)]
    for _ in range(repeats):
        for i, (command, series) in enumerate(zip(commands, runs, strict=True)):
            if series[0] and (i == 0 or series[0][0] < SLOW_SECONDS):
                series.append(run(command, FOLDER / f"{i}.out"))
    timed = [series[1:] or series for series in runs]
    return [
        all(series) and (statistics.median(t for t, _ in series), max(m for _, m in series))
        for series in timed
    ]


def report(case, repeats, with_peers):
    path = data_file(case.data)
    if case.setup:
        run(case.setup.replace("{}", str(path)), FOLDER / "setup.out")
    peers = case.peers if with_peers else []
    commands = [f"{REGFIT} {case.arguments}", *(peer.command for peer in peers)]
    ours, *theirs = measure([command.replace("{}", str(path)) for command in commands], repeats)
    if not ours:
        print(f"| {case.name} | FAILED | | | | |")
        return False
    with (FOLDER / "0.out").open() as output:
        answer = case.answer(output)
    cells, agreed = f"{case.name} | {ours[0]:.3f} s, {ours[1]:.0f} MB", True
    if not peers:
        print(f"| {cells} | {ours[0] / path.stat().st_size * 1e9:.2f} ns a byte | | |", flush=True)
    for i, (peer, result) in enumerate(zip(peers, theirs, strict=True), 1):
        verdict = "not installed, or failed |"
        if result:
            verdict = f"{result[0]:.3f} s, {result[1]:.0f} MB | {result[0] / ours[0]:.2f}"
            if peer.compare:
                other = float((FOLDER / f"{i}.out").read_text().split()[-1])
                if not math.isclose(answer, other, rel_tol=case.tolerance):
                    verdict, agreed = f"{verdict} DISAGREES: {answer} against {other}", False
        print(f"| {cells} | {peer.name} | {verdict} |", flush=True)
        cells = " |"
    return agreed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only cases whose name holds one of these")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--alone", action="store_true", help="time no peers")
    arguments = parser.parse_args()
    print("| Work | regfit | Peer | Peer's time | Ratio |\n|---|---|---|---|---|")
    cases = [case for case in CASES if any(name in case.name for name in arguments.names or [""])]
    outcomes = [report(case, arguments.repeats, not arguments.alone) for case in cases]
    return 0 if all(outcomes) else 1


sys.exit(main())
