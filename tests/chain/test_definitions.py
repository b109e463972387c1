import inspect
import subprocess
import sys

import pytest

import dalsegno as ds


def ask(name, prompt="Hello", **options):
    return ds.LLMStep(name, prompt=prompt, **options)


def chain(*steps, **options):
    return ds.Chain("c", model="local", steps=steps, **options)


def profit(revenue, costs, tax=0):
    return revenue - costs - tax


MISTAKES = {
    "a cycle, where each needs the next: b -> d -> c -> b": lambda: chain(
        ask("a", dependencies="b"), ask("b", dependencies="d"), ask("c", dependencies="b"), ask("d", dependencies="c")
    ),
    "needs the next: a -> a": lambda: chain(ask("a", dependencies=["a"])),
    "unknown dependency 'revenu'. Did you mean 'revenue'?": lambda: chain(
        ask("revenue"), ask("b", dependencies=["revenu"])
    ),
    "Every step can use it without that": lambda: chain(ask("a", dependencies="input")),
    "this name is already used at": lambda: chain(ask("a"), ask("a")),
    "reserved in templates. Use another, such as 'input_step'": lambda: ask("input"),
    "Call it 'load_costs'": lambda: ask("load-costs"),
    "uses 'a', a step that it doesn't depend on. Add 'a'": lambda: chain(ask("a"), ask("b", "{{ a }}")),
    "`when` uses 'b', a step that it doesn't depend on": lambda: chain(ask("a", when="b"), ask("b", dependencies="a")),
    "uses 'inptu', which is not `input` or another step. Did you mean 'input'?": lambda: chain(ask("a", "{{ inptu }}")),
    "only a step with `for_each` has": lambda: chain(ask("a", "{{ item }}")),
    "filter the list in `for_each`": lambda: chain(ask("a", for_each="input", when="item")),
    "its tool takes 'costs', a step that it doesn't depend on": lambda: chain(
        ask("revenue"), ask("costs"), ds.ToolStep("p", profit, dependencies="revenue")
    ),
    "no parameter 'taxes'. Did you mean 'tax'?": lambda: ds.ToolStep("p", profit, arguments={"taxes": 1}),
    "`arguments` uses 'x'": lambda: chain(ds.ToolStep("p", profit, arguments={"revenue": ["{{ x }}"], "costs": 1})),
    "`tool` must be a function": lambda: ds.ToolStep("p", "profit"),
    "{% raw %}": lambda: ask("a", 'Reply like {{"a": 1}}'),
    "no filter 'uper'": lambda: ask("a", "{{ input | uper }}"),
    "over 1,000 names, operators": lambda: ask("a", "{{ {'a': {'b': '}}'}}" + "+1" * 50_000 + " }}"),
    "or branches in a row": lambda: ask("a", "{% if input %}" + "{% elif input %}" * 50_000 + "{% endif %}"),
    "`when` must be an expression": lambda: ask("a", when=lambda: True),
    "`timeout` must be a number of seconds above 0, not 0": lambda: ask("a", timeout=0),
    "`retries` must be a whole number": lambda: ask("a", retries=True),
    "Did you mean 'settled'?": lambda: ask("a", join="setled"),
    "`answer` is not a valid JSON Schema": lambda: ds.HumanStep("a", prompt="?", answer={"type": "flag"}),
    "`max_workers` must be 'auto', or 1 or more": lambda: chain(ask("a"), max_workers=0),
    "`steps` must be one or more": lambda: chain(profit),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_named_with_its_fix_before_anything_runs(message):
    with pytest.raises(ValueError) as caught:
        MISTAKES[message]()
    assert message in str(caught.value)
    assert str(caught.value).startswith(f"{__file__}:")


def test_a_mistake_points_at_the_line_that_made_the_step():
    line = inspect.currentframe().f_lineno + 1
    step = ds.HumanStep("a", prompt="?", dependencies="missing")
    with pytest.raises(ValueError, match=f"test_definitions.py:{line}: step 'a'"):
        chain(step)


def test_ten_thousand_steps_in_a_row_may_each_use_a_distant_ancestor():
    steps = [ask(f"s{n}", f"{{{{ s{n // 2} }}}}", dependencies=f"s{n - 1}") for n in range(1, 10_000)]
    assert chain(*reversed(steps), ask("s0")).to_mermaid().count("-->") == 9_999


def test_a_long_cycle_is_shown_in_short():
    steps = [ask(f"s{n}", dependencies=f"s{(n + 1) % 10_000}") for n in range(10_000)]
    with pytest.raises(ValueError, match=r"s0 -> s1 .* \(9,986 more\) .* s9999 -> s0") as caught:
        chain(*steps)
    assert len(str(caught.value)) < 500


def test_the_diagram_shows_kinds_conditions_and_joins():
    diagram = chain(
        ask("revenue"),
        ds.ToolStep("end", lambda item: item, for_each="input"),
        ds.HumanStep("ok", prompt="?", title="Всё верно?", when="end", dependencies=["revenue", "end"], join="settled"),
        ask("last", dependencies="ok"),
    ).to_mermaid()
    assert [line.strip() for line in diagram.splitlines()] == [
        "flowchart TD",
        's1("revenue")',
        's2["end<br>for each of input"]',
        's3[/"Всё верно?<br>when end"/]',
        's4("last")',
        "s1 -.-> s3",
        "s2 -.-> s3",
        "s3 --> s4",
    ]


def test_a_title_stays_text_in_the_diagram():
    diagram = chain(ask("a", title='")\nclick s1 <b>#1;`%%')).to_mermaid()
    assert diagram == 'flowchart TD\n    s1("#34;#41; click s1 #60;b#62;#35;1#59;#96;#37;#37;")\n'


def test_a_chain_of_plain_tools_imports_no_parser():
    script = (
        "import sys, dalsegno as ds; ds.Chain('c', steps=[ds.ToolStep('a', lambda: 1)]);"
        "print(sorted({'ruamel.yaml', 'minijinja', 'jsonschema', 'pydantic'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
