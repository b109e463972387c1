"""Measure dalsegno beside its peers. Exits with 1 if a trial fails; a missed target is only reported."""

import argparse
import sys
import time
from dataclasses import replace
from importlib.metadata import PackageNotFoundError, version

from benchmarks import report
from benchmarks.passes import ROOT, TrialFailed, cases_of, compile_bytecode, measure
from benchmarks.rows import rows
from benchmarks.verdicts import judge

WITH_PEERS = "uv run --with-requirements benchmarks/peers/requirements.txt python -m benchmarks"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    names = list(rows())
    parser.add_argument("--only", nargs="+", action="extend", choices=names, metavar="ROW", help=", ".join(names))
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="measure dalsegno alone")
    parser.add_argument("--passes", type=int, metavar="N", help="measure every row this many times")
    parser.add_argument("--minutes", type=float, default=7.5, help="leave out later passes to end in time (7.5)")
    parser.add_argument("--quick", action="store_true", help="one pass at tiny sizes, whose figures mean nothing")
    parser.add_argument("--write", action="store_true", help="put the figures into docs/performance.md")
    options = parser.parse_args(arguments)
    if options.passes is not None and options.passes < 1:
        parser.error("--passes must be 1 or more.")
    if options.write and (options.only or options.quick or not options.peers):
        parser.error("--write publishes the whole table, so it cannot go with --only, --quick or --no-peers.")

    began, passes = time.monotonic(), options.passes or int(options.quick)
    chosen = {
        name: replace(row, passes=passes or row.passes)
        for name, row in rows(options.quick).items()
        if name in (options.only or names)
    }
    cases = [case for row in chosen.values() for case in cases_of(row, options.peers)]
    try:
        for package in report.peer_packages() if any(case.peer for case in cases) else ():
            version(package)
        compile_bytecode(cases)
    except PackageNotFoundError as error:
        parser.error(f"The peer {error.name} is not installed. Pass --no-peers, or run: {WITH_PEERS}")
    except TrialFailed as error:
        parser.exit(1, f"The workloads cannot be imported:\n{error}")

    verdicts = []
    for name, results in measure(chosen, options.peers, began + 60 * options.minutes).items():
        verdicts += (judged := [judge(line, results) for line in chosen[name].lines])
        print(name, *map(report.plain, judged), sep="\n")
    decided = [verdict.met for verdict in verdicts if verdict.met is not None]
    print(f"{sum(decided)} of {len(decided)} targets met, in {time.monotonic() - began:.0f} s.")
    if options.write:
        report.write(ROOT / "docs" / "performance.md", verdicts, ["dalsegno", "openai", *report.peer_packages()])
    return int(any(verdict.failed for verdict in verdicts))


if __name__ == "__main__":
    sys.exit(main())
