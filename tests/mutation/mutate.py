"""Mutation testing: how many small random errors in the statistics, results and reports the tests notice.

The suite runs once under coverage. Each mutant then meets the tests that reach its line, the quickest first.
Work is kept in .mutation/, so that `--survivors` can try again those that lived, once tests have been added.
"""

import argparse
import ast
import json
import os
import random
import shutil
import signal
import sys
from collections import defaultdict
from importlib import import_module
from pathlib import Path

ROOT = Path(__file__).parents[2]
WORK = ROOT / ".mutation"
UNMUTATED = {"api", "cli", "formula", "read", "runtime", "sample", "tables"}
SECONDS_OF_TESTS = 20  # for each mutant; one that only slower tests would notice counts as a survivor
SWAPS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Lt: ast.GtE,
    ast.LtE: ast.Gt,
    ast.Gt: ast.LtE,
    ast.GtE: ast.Lt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
}
OPPOSITES = {
    "min": "max",
    "max": "min",
    "any": "all",
    "all": "any",
    "minimum": "maximum",
    "maximum": "minimum",
}


def mutate(node):
    """Changes the node in place, and says whether there was a change to make."""
    match node:
        case ast.BinOp(op=op) | ast.BoolOp(op=op) | ast.AugAssign(op=op) if type(op) in SWAPS:
            node.op = SWAPS[type(op)]()
        case ast.Compare(ops=[op, *rest]) if type(op) in SWAPS:
            node.ops = [SWAPS[type(op)](), *rest]
        case ast.UnaryOp(op=ast.USub()):
            node.op = ast.UAdd()
        case ast.IfExp():
            node.body, node.orelse = node.orelse, node.body
        case ast.Constant(value=bool(value)):
            node.value = not value
        case ast.Constant(value=int(value) | float(value)):
            node.value = value + 1
        case ast.Attribute(attr=name) if name in OPPOSITES:
            node.attr = OPPOSITES[name]
        case ast.Name(id=name) if name in OPPOSITES:
            node.id = OPPOSITES[name]
        case _:
            return False
    return True


def sample_of_mutants(count, seed):
    """Each is a file, and a node's number in it."""
    package, mutants = ROOT / "src" / "regfit", []
    for path in sorted(package.glob("*/**/*.py")):
        if path.relative_to(package).parts[0] not in UNMUTATED:
            nodes = list(ast.walk(ast.parse(path.read_text())))
            mutants += [(str(path.relative_to(ROOT)), i) for i, node in enumerate(nodes) if mutate(node)]
    return random.Random(seed).sample(mutants, count)


def in_child(work, seconds=0):
    """Its exit status. A fork spares each mutant the import of the oracles."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.alarm(seconds)
    os.dup2(os.open(WORK / "pytest.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
    os._exit(int(work()))


class Recorder:
    """A pytest plugin that tells coverage which test is running, and times it."""

    def __init__(self, coverage):
        self.coverage, self.seconds = coverage, {}

    def pytest_runtest_logstart(self, nodeid):
        self.coverage.switch_context(nodeid)
        os.environ["REGFIT_TEST"] = nodeid  # for the commands that it starts

    def pytest_runtest_logreport(self, report):
        if report.when == "call" and report.passed:
            self.seconds[report.nodeid] = report.duration


def record_coverage():
    import coverage
    import pytest

    settings = WORK / "settings.ini"
    settings.write_text(
        f"[run]\nsource = {WORK}/src\ndata_file = {WORK}/part\nparallel = true\npatch = _exit\n"
        "context = ${REGFIT_TEST-}\n"
        "core = ctrace\n"  # the default would credit each line only to the first test that runs it
    )
    os.environ["COVERAGE_PROCESS_START"] = str(settings)
    recorder = Recorder(coverage.Coverage(config_file=settings))
    recorder.coverage.start()
    pytest.main(["-q", str(ROOT / "tests")], [recorder])
    recorder.coverage.stop()
    recorder.coverage.save()
    whole = coverage.Coverage(WORK / "coverage", config_file=False)
    whole.combine(list(map(str, WORK.glob("part.*"))))
    whole.save()
    (WORK / "seconds.json").write_text(json.dumps(recorder.seconds))
    return 0


class Chooser:
    """A pytest plugin that runs just these tests, in this order."""

    def __init__(self, names):
        self.names = names

    def pytest_collection_modifyitems(self, items):
        by_name = {item.nodeid: item for item in items}
        items[:] = [by_name[name] for name in self.names if name in by_name]


def tests_reaching(path, node):
    from coverage import CoverageData

    data, seconds = CoverageData(WORK / "coverage"), json.loads((WORK / "seconds.json").read_text())
    data.read()
    by_line = data.contexts_by_lineno(str(WORK / path))
    statement_line = max((line for line in by_line if node.lineno - 3 <= line <= node.lineno), default=0)
    names = set(by_line.get(statement_line, ()))
    if len(names) == 1 or "" in names:  # it may run on import, and so matter to any test that uses the file
        names = names.union(*by_line.values())
    # Each test function takes its turn before any runs again with other parameters.
    turns, ranked = defaultdict(int), []
    for name in sorted(names & seconds.keys(), key=seconds.get):
        turns[function := name.partition("[")[0]] += 1
        ranked.append((seconds[name] * turns[function] ** 0.5, name))
    chosen, spent = [], 0.0
    for _, name in sorted(ranked):
        if spent < SECONDS_OF_TESTS:
            chosen.append(name)
            spent += seconds[name]
    return chosen


def survives(path, number):
    import pytest

    source = (ROOT / path).read_text()
    tree = ast.parse(source)
    node = list(ast.walk(tree))[number]
    before = ast.unparse(node)
    mutate(node)
    names = tests_reaching(path, node)
    arguments = ["-qx", "--tb=no", *sorted({str(ROOT / name.partition("::")[0]) for name in names})]
    (WORK / path).write_text(ast.unparse(tree))
    try:
        has_survived = not names or not in_child(
            lambda: pytest.main(arguments, [Chooser(names)]), 4 * SECONDS_OF_TESTS
        )
    finally:
        (WORK / path).write_text(source)
    if has_survived:
        print(
            f"{path}:{node.lineno}: {before[:70]} -> {ast.unparse(node)[:70]} ({len(names)} tests)",
            flush=True,
        )
    return has_survived


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--survivors", action="store_true", help="only those that lived last time")
    arguments = parser.parse_args()
    shutil.copytree(ROOT / "src", WORK / "src", dirs_exist_ok=True)
    sys.path.insert(0, str(WORK / "src"))
    os.environ.update(PYTHONPATH=str(WORK / "src"), OPENBLAS_NUM_THREADS="1")
    for oracle in ("pandas", "scipy.stats", "statsmodels.formula.api", "sklearn.linear_model"):
        import_module(oracle)
    in_child(record_coverage)
    kept = WORK / "survivors.json"
    mutants = (
        json.loads(kept.read_text())
        if arguments.survivors
        else sample_of_mutants(arguments.count, arguments.seed)
    )
    survivors = [mutant for mutant in mutants if survives(*mutant)]
    kept.write_text(json.dumps(survivors))
    print(f"{len(mutants) - len(survivors)} of {len(mutants)} mutants were killed.")


if __name__ == "__main__":
    main()
