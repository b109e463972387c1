"""Real programs for the tests, installed from conda-forge once and kept in the user's cache."""

import asyncio
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import rattler
from filelock import FileLock

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "dalsegno-tests"


def install(name, *specs, under=CACHE):
    """Return the prefix that holds `specs`, with its programs in `bin/`.

    A prefix cannot be moved, so a program that another user will run needs `under` to be a folder that user can read.
    """
    under.mkdir(parents=True, exist_ok=True)
    prefix, wanted = under / name, "\n".join(specs)
    receipt = prefix / "installed.txt"
    with FileLock(under / f"{name}.lock"):
        if not receipt.exists() or receipt.read_text() != wanted:
            shutil.rmtree(prefix, ignore_errors=True)
            with ThreadPoolExecutor(1) as thread:  # the caller may be inside an event loop
                thread.submit(asyncio.run, _fetch(prefix, specs)).result()
            receipt.write_text(wanted)
    return prefix


async def _fetch(prefix, specs):
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)
