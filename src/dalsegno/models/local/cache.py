"""Where the local model's converted weights are kept, and getting them there."""

import asyncio
import os
import sys
from pathlib import Path

from dalsegno.errors import ModelError


async def converted(repository: str) -> Path:
    """The folder of a model's converted weights, downloaded and converted if this is their first use."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "dalsegno" / f"{repository.rpartition('/')[2]}-int8"
    if folder.exists():
        return folder
    # A process can be stopped in mid-download and a thread cannot. Its own session leaves Ctrl-C to the caller.
    command = sys.executable, "-P", "-m", "dalsegno.models.local.convert", repository, folder
    process = await asyncio.create_subprocess_exec(*command, stdout=asyncio.subprocess.PIPE, start_new_session=True)
    try:
        output, _ = await process.communicate()
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        cause = " ".join(output.decode(errors="replace").split()) or f"exit code {process.returncode}"
        fix = f"Its first use needs the Hugging Face Hub, and 1.2 GB free under {cache}."
        raise ModelError(f"The local model could not be set up ({cause}). {fix}")
    return folder
