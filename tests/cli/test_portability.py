import subprocess
import sys

from tests.server.hosting import Served

APP = """
import dalsegno as ds


@ds.flow
async def greet(name: str) -> str:
    return f"Hello, {name}."
"""

WITHOUT_LOOP_SIGNALS = """
import asyncio
import sys

from dalsegno.cli import main

del asyncio.SelectorEventLoop.add_signal_handler  # leaves the one that raises, as on Windows
sys.exit(main())
"""


def test_a_run_needs_no_signal_handlers_of_the_loop(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    command = [sys.executable, "-c", WITHOUT_LOOP_SIGNALS, "run", "app.py", "Ada"]
    done = subprocess.run(command, cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert "Hello, Ada." in done.stdout


def test_nor_does_the_server(tmp_path):
    (tmp_path / "app.py").write_text(APP)
    served = Served("app.py", tmp_path)
    served.command[1:3] = "-c", WITHOUT_LOOP_SIGNALS
    with served:
        served.process.terminate()
        code, errors = served.wait()
    assert code == 0, errors
