"""Running a test's function in a process of its own, where it may fork, drop rights or lower its limits."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[3]


def command(function, *arguments):
    module = ".".join(Path(function.__code__.co_filename).relative_to(ROOT).with_suffix("").parts)
    call = f"import sys, {module} as module; module.{function.__name__}(*sys.argv[1:])"
    return [sys.executable, "-c", call, *map(str, arguments)]


def apart(function, *arguments):
    """Fails if the function does. Gives what it printed."""
    done = subprocess.run(command(function, *arguments), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, f"Exit code {done.returncode}:\n{done.stderr[-4000:]}"
    return done.stdout
