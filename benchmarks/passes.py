"""Measuring a row: its cases take turns, each in a new process, for several passes."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.plan import Case, Row

ROOT = Path(__file__).parent.parent
TIMEOUT = 120
CONTENDING = 1.3  # a peer's set-up that costs more than this many times the best is dropped after the first pass

# Nothing else is inherited, so no key, proxy or tracing address of the caller's reaches a library.
INHERITED = "PATH", "HOME", "LANG", "TMPDIR", "PYTHONPATH", "LD_LIBRARY_PATH"
SETTINGS = {
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "OTEL_SDK_DISABLED": "true",
    "NO_PROXY": "*",
    "PYTHONPYCACHEPREFIX": str(ROOT / ".benchmarks_cache"),
}


class TrialFailed(Exception):
    pass


@dataclass
class Results:
    """Each case's figures, pass by pass, or why it has none."""

    samples: dict[Case, list[dict[str, float]]] = field(default_factory=dict)
    failures: dict[Case, str] = field(default_factory=dict)


def compile_bytecode(cases: list[Case]) -> None:
    """Installed libraries have theirs, so no trial should pay for compiling."""
    statements = {f"import benchmarks.{case.workload.partition(':')[0]}" for case in cases}
    _python("-c", "; ".join(["import dalsegno", *sorted(statements)]))


def cases_of(row: Row, peers: bool) -> list[Case]:
    every = (case for line in row.lines for case in (line.ours, *line.against))
    return [case for case in dict.fromkeys(every) if peers or not case.peer]


def measure(row: Row, passes: int, peers: bool) -> Results:
    results, cases = Results(), cases_of(row, peers)
    with tempfile.TemporaryDirectory(prefix="dalsegno-bench-") as temporary:
        prepared = {case: Path(temporary, str(index)) for index, case in enumerate(cases)}
        for number in range(passes):
            for case in cases:
                try:
                    results.samples.setdefault(case, []).append(_trial(case, prepared[case]))
                except TrialFailed as error:
                    del results.samples[case]
                    results.failures[case] = str(error)
            cases = [case for case in reversed(cases) if case in results.samples]  # so that nobody always goes first
            if number == 0 and passes > 1:
                for case in outclassed(row, results):
                    cases.remove(case)
                    del results.samples[case]
    return results


def outclassed(row: Row, results: Results) -> list[Case]:
    """The peers' set-ups that, after the first pass, are far from the best on every line."""
    contending = set()
    for line in row.lines:
        costs = {case: results.samples[case][0][line.figure] for case in line.against if case in results.samples}
        contending |= {case for case, cost in costs.items() if cost <= CONTENDING * min(costs.values())}
    return [case for case in results.samples if case.peer and case not in contending]


def _trial(case: Case, prepared: Path) -> dict[str, float]:
    if not prepared.exists():
        prepared.mkdir()
        if case.setup:
            module = case.workload.partition(":")[0]
            _python("-m", "benchmarks.trial", f"{module}:{case.setup}", case.options, str(prepared))
    with tempfile.TemporaryDirectory(dir=prepared.parent) as folder:
        shutil.copytree(prepared, folder, dirs_exist_ok=True)
        for file in filter(Path.is_file, Path(folder).iterdir()):
            with file.open("rb") as copied:
                os.fsync(copied.fileno())  # or the trial's first commit would wait for the copy
        return json.loads(_python("-m", "benchmarks.trial", case.workload, case.options, folder).splitlines()[-1])


def _python(*arguments: str) -> str:
    environment = {name: os.environ[name] for name in INHERITED if name in os.environ} | SETTINGS
    try:
        done = subprocess.run(
            [sys.executable, *arguments], cwd=ROOT, env=environment, capture_output=True, text=True, timeout=TIMEOUT
        )
    except subprocess.TimeoutExpired:
        raise TrialFailed(f"It took more than {TIMEOUT} s.") from None
    if done.returncode:
        raise TrialFailed(done.stderr[-3000:])
    return done.stdout
