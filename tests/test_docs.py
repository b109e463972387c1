"""Every Python example in the README and the manual runs, with a scripted server on loopback as its provider."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import diagram

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
EXAMPLES = [
    pytest.param(code, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, code in enumerate((code for kind, code in FENCE.findall(page.read_text()) if kind == "python"), 1)
]


def sample(schema, top):
    """The simplest value that fits a JSON Schema."""
    if "$ref" in schema:
        return sample(top["$defs"][schema["$ref"].rpartition("/")[2]], top)
    if choices := schema.get("enum"):
        return choices[0]
    if schema.get("type") == "object":
        return {name: sample(inner, top) for name, inner in schema.get("properties", {}).items()}
    return {"string": "text", "integer": 1, "number": 1, "boolean": True, "array": []}.get(schema.get("type"))


def reply(seen):
    schema = seen.body.get("response_format", {}).get("json_schema", {}).get("schema")
    return json.dumps(sample(schema, schema)) if schema else "1"


@pytest.mark.parametrize("code", EXAMPLES)
def test_the_example_runs(code, strict_chat, tmp_path):
    strict_chat.respond = reply
    (tmp_path / "example.py").write_text(code)
    env = os.environ | strict_chat.env
    done = subprocess.run([sys.executable, "example.py"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)", FENCE.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings], anchor


def test_the_diagram_of_statuses_is_the_tables():
    assert diagram.PAGE.read_text() == diagram.page_with_diagram()
