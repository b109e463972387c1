import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "margin.py"


@pytest.mark.timeout(900)  # a first run downloads the weights
@pytest.mark.parametrize("source", [[], ["--yaml"]], ids=["python", "yaml"])
def test_the_margin_is_cancelled_resumed_and_approved_from_three_processes_on_the_local_model(tmp_path, source):
    def command(action):
        return subprocess.check_output([sys.executable, EXAMPLE, action, "q3", *source], cwd=tmp_path, text=True)

    cancelled = command("cancel")
    assert "profit finished: 450\n[3/5]" in cancelled
    assert "summary skipped: cancelled by user after '" in cancelled

    resumed = command("resume")
    assert resumed.startswith("4. Write a summary\n")
    assert "Publish this? " in resumed
    assert "Run q3 is waiting." in resumed

    approved = command("approve")
    assert approved.startswith("\napproved finished: True\n[5/5]\nRun q3 is finished.")
    assert "'costs': 750, 'profit': 450" in approved
