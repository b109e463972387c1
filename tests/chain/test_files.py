import json
from importlib.resources import files

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dalsegno as ds

YAML = """\
name: маржа
model: local
steps:
  - name: выручка
    prompt: |
      Найди 收入 😀
      in {{ input }}
    output: float
  - name: costs
    tool: load_costs
    arguments: {since: 2026-01-01, answer: no}
  - name: approved
    ask: "Publish {{ выручка }} // {{ costs }}?"
    answer: [yes, no]
    dependencies: [выручка, costs]
  - name: again
    chain: {steps: [{name: a, prompt: Hi}]}
    dependencies: [approved]
"""
DATA = {
    "name": "маржа",
    "model": "local",
    "steps": [
        {"name": "выручка", "prompt": "Найди 收入 😀\nin {{ input }}\n", "output": "float"},
        {"name": "costs", "tool": "load_costs", "arguments": {"since": "2026-01-01", "answer": "no"}},
        {
            "name": "approved",
            "ask": "Publish {{ выручка }} // {{ costs }}?",
            "answer": ["yes", "no"],
            "dependencies": ["выручка", "costs"],
        },
        {"name": "again", "chain": {"steps": [{"name": "a", "prompt": "Hi"}]}, "dependencies": ["approved"]},
    ],
}
JSON = json.dumps(DATA, indent="\t", ensure_ascii=False)
SCHEMA = json.loads(files("dalsegno.chain").joinpath("schema.json").read_bytes())


def load_costs(since=None, answer=None):
    return 40


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chains")

    def load(text, name="c.yaml"):
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return ds.Chain.load(folder / name, tools=[load_costs])

    return load


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("clean.yaml", YAML),
        ("windows.yml", "\ufeff" + YAML.replace("\n", "\r\n")),
        ("comments.yaml", "# Маржа\n---\n" + YAML.replace("tool: load_costs", "tool: load_costs  # 成本")),
        ("bare-dependency.yaml", YAML.replace("[approved]", "approved")),
        ("empty-keys.yaml", YAML + "    title:\n"),
        ("anchors.yaml", "x-typed: &typed {output: float}\n" + YAML.replace("output: float", "<<: *typed")),
        ("escaped.yaml", json.dumps(DATA)),
        ("tabs.json", JSON),
        ("escaped.json", json.dumps(DATA)),
        ("windows.JSON", "\ufeff" + JSON.replace("\n", "\r\n")),
        ("comments.json", '// a "chain"\n' + JSON.replace('"float"', '"float", /* last\n*/')),
    ],
    ids=lambda value: value if len(value) < 30 else "",
)
def test_a_file_reads_the_same_however_it_was_saved(load, name, text):
    chain = load(text, name)
    revenue, costs, approved, again = chain.steps
    assert chain.name == "маржа"
    assert (revenue.prompt, revenue.output) == ("Найди 收入 😀\nin {{ input }}\n", {"type": "number"})
    assert (costs.tool, costs.arguments) == (load_costs, {"since": "2026-01-01", "answer": "no"})
    assert (approved.prompt, approved.answer) == (DATA["steps"][2]["ask"], {"enum": ["yes", "no"]})
    assert (again.dependencies, again.tool.steps[0].prompt) == (("approved",), "Hi")


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("model:", "modle:", 2, "unknown key 'modle' in a chain. Did you mean 'model'?"),
        ("model: local", "max_workers: many", 2, "`max_workers` must be 'auto'"),
        ("prompt: |", "promt: |", 5, "Did you mean 'prompt'?"),
        ("dependencies: [approved]", "needs: [approved]", 18, "Did you mean 'dependencies'?"),
        ("[approved]", "[aproved]", 18, "unknown dependency 'aproved'. Did you mean 'approved'?"),
        ("tool: load_costs", "tool: loadcosts", 10, "unknown tool 'loadcosts'. Did you mean 'load_costs'?"),
        ("output: float", "output: flaot", 8, "unknown type 'flaot'. Did you mean 'float'?"),
        ("output: float", "dependencies: again", 8, "выручка -> again -> approved -> выручка"),
        ("output: float", "tool: load_costs", 8, "cannot have both `prompt` and `tool`"),
        ("output: float", "prompt: again", 8, "'prompt' is given twice"),
        ("output: float", "title: {{ input }}", 8, "Put text that starts with {{ in quotes"),
        ("output: float", "title: Note: this", 8, "put text that has `: `"),
        ("output: float", "title: !!python/name:os.getcwd", 8, "Remove any `!tag`"),
        ("output: float", "timeout: 30s", 8, "`timeout` must be a number of seconds above 0, not '30s'"),
        ("    output", "\toutput", 8, "Indent with spaces"),
        ("[yes, no]", "[yes, no", 14, "close every quote and bracket"),
        ("name: again", "name: costs", 16, "c.yaml:9. Give each step its own"),
        ("name: again", "title: again", 16, "this step has no name"),
        ("[выручка, costs]", "выручка", 13, "uses 'costs', a step that it doesn't depend on"),
        ("{steps: [{name: a, prompt: Hi}]}", "c.yaml", 17, "cannot contain itself: c.yaml -> c.yaml"),
        ("{steps: [{name: a, prompt: Hi}]}", "gone.yaml", 17, "there is no file 'gone.yaml'"),
    ],
)
def test_a_mistake_in_yaml_is_shown_with_its_line_and_fix(load, old, new, line, message):
    with pytest.raises(ValueError, match=rf"^\S+c\.yaml:{line}: ") as caught:
        load(YAML.replace(old, new))
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("new", "message"),
    [('"outptu": "float"', "Did you mean 'output'"), ('"name": "x"', "given twice"), ("output: 1", "not JSON")],
)
def test_a_mistake_in_json_is_shown_with_its_line(load, new, message):
    with pytest.raises(ValueError, match=rf"c\.json:9: .*{message}"):
        load("// first\n" + JSON.replace('"output": "float"', new), "c.json")


def test_a_number_may_be_in_quotes_or_have_a_point(load):
    chain = load('max_workers: 4.0\ntimeout: "1.5"\n' + YAML)
    assert (chain.max_workers, chain.timeout) == (4, 1.5)


def alias_bomb(first, width):
    return f"a0: &a0 {first}\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * width}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("huge.yaml", "#" * 4_000_001, "larger than the limit of 4,000,000 bytes"),
        ("bomb.yaml", alias_bomb("x", 9), "limit of 500,000 values"),
        ("text-bomb.yaml", alias_bomb("x" * 50_000, 9), "16,000,000 characters"),
        ("key-bomb.yaml", alias_bomb("{" + "x" * 1_000 + ": 1}", 9), "16,000,000 characters"),
        ("circle.yaml", "steps: &a [*a]", "deeper than the limit of 64"),
        ("deep.yaml", "- " * 100_000, "deeper than the limit of 64"),
        ("brackets.yaml", "[" * 100_000, "deeper than the limit of 64"),
        ("deep.json", "[" * 100_000, "deeper than the limit of 64"),
        ("empty.yaml", "", "a chain is a mapping with `name` and `steps`"),
        ("legacy.yaml", "\nname: маржа".encode("cp1251"), "legacy.yaml:2: this is not UTF-8"),
    ],
    ids=lambda value: value if len(value) < 16 else "",
)
def test_a_file_beyond_the_limits_is_refused(load, name, text, message):
    with pytest.raises(ValueError, match=message):
        load(text, name)


def test_a_file_that_many_steps_nest_is_read_once(load):
    load("steps: [{name: a, prompt: Hi}]", "level0.yaml")
    for level in range(1, 17):
        text = "steps:\n" + "".join(f"- {{name: {name}, chain: level{level - 1}.yaml}}\n" for name in "abc")
        if level < 16:
            first, second, _ = load(text, f"level{level}.yaml").steps
            assert first.tool is second.tool
    with pytest.raises(ValueError, match="nested deeper than the limit of 16"):
        load(text, "level16.yaml")


def test_the_schema_for_editors_accepts_a_chain_and_marks_a_misspelt_key():
    jsonschema.validate(DATA, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(json.loads(JSON.replace('"output"', '"outptu"')), SCHEMA)


def loads_or_names_its_line(load, text, name):
    try:
        assert load(text, name).steps
    except ValueError as error:
        assert type(error) is ValueError
        assert str(error).partition(f"{name}:")[2].partition(": ")[0].isdigit()


FUZZ = settings(max_examples=150, derandomize=True, deadline=None, database=None)
SCRAPS = st.sampled_from(
    [
        *"[]{}:,-#&*!|>'\"%@?\\\t\n\0 ",
        "<<: ",
        "&a ",
        "*a",
        "!!int ",
        "!!bool ",
        "{{",
        "{%",
        ".inf",
        "0x",
        "\\U",
        "---\n",
    ]
)
KEYS = st.sampled_from([*SCHEMA["properties"], *SCHEMA["definitions"], "instructions", "output", "answer", "settings"])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | KEYS | SCRAPS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@FUZZ
@given(st.booleans(), st.lists(st.tuples(st.integers(0, 500), st.integers(0, 8), SCRAPS), min_size=1, max_size=3))
def test_damaged_text_loads_or_names_its_line(load, as_json, edits):
    text = JSON if as_json else YAML
    for start, length, scrap in edits:
        text = text[:start] + scrap + text[start + length :]
    loads_or_names_its_line(load, text, "c.json" if as_json else "c.yaml")


@FUZZ
@given(st.integers(0, 4), KEYS, VALUES)
def test_any_value_under_any_key_loads_or_names_its_line(load, place, key, value):
    data = json.loads(JSON)
    [data, *data["steps"]][place][key] = value
    loads_or_names_its_line(load, json.dumps(data, indent=1), "c.json")
