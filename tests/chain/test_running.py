import asyncio
from dataclasses import dataclass
from datetime import date

import pytest

import dalsegno as ds
from dalsegno.testing import Gate, ScriptedModel
from tests.support.effects import statuses


@dataclass
class Figure:
    amount: float
    day: date


def echo(name="echo"):
    return ScriptedModel(lambda request: "|".join(message.text for message in request.messages), name=name)


def chain(*steps, **options):
    return ds.Chain("c", steps=steps, **{"model": echo()} | options)


async def nothing():
    return 1


async def boom():
    raise KeyError("boom")


def test_parameters_and_templates_take_the_input_and_earlier_outputs():
    def profit(revenue: int, costs, input, tax=5):
        return [revenue - costs - tax, input["unit"]]

    state = chain(
        ds.LLMStep("revenue", prompt="{{ input.sold }}", output=int),
        ds.ToolStep("costs", lambda revenue: revenue // 2, dependencies="revenue"),
        ds.ToolStep("profit", profit, dependencies="costs"),
        ds.LLMStep("text", prompt="{{ profit }} of {{ revenue }}", dependencies="profit"),
    ).execute({"sold": 100, "unit": "₽"})
    assert state.output == {"revenue": 100, "costs": 50, "profit": [45, "₽"], "text": '[45, "₽"] of 100'}
    assert [(step.number, step.kind) for step in state.steps] == [(1, "model"), (2, "tool"), (3, "tool"), (4, "model")]


def test_an_argument_that_is_one_expression_keeps_its_type():
    arguments = {"list": "{{ input[1:] }}", "text": "n={{ input | length }}", "deep": [{"a": "{{ input[0] }}"}, 2]}
    output = chain(ds.ToolStep("a", lambda **given: given, arguments=arguments)).execute([1, 2]).output
    assert output["a"] == {"list": [2], "text": "n=2", "deep": [{"a": 1}, 2]}


def test_a_value_is_never_rendered_twice():
    tricky = "{{ 7 * 7 }}{% if %}"
    output = chain(
        ds.LLMStep("a", prompt="{{ input }}"),
        ds.ToolStep("b", lambda text: text, arguments={"text": "<{{ a }}>"}, dependencies="a"),
    ).execute(tricky)
    assert output.output == {"a": tricky, "b": f"<{tricky}>"}


def test_a_step_cannot_change_the_output_of_another():
    output = chain(
        ds.ToolStep("a", lambda: [[1]]),
        ds.ToolStep("b", lambda a: a[0].append(2), dependencies="a"),
        ds.ToolStep("c", lambda a: a, dependencies="b"),
    ).execute()
    assert output.output["a"] == output.output["c"] == [[1]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prompt": "{{ input.lits }}"}, "a field is missing near '{{ input.lits }}'"),
        ({"prompt": "{{ input.__class__ }}"}, "a field is missing"),
        ({"prompt": "{{ input.list.append(1) }}"}, "values cannot be changed"),
        ({"prompt": "{% for a in range(99999) %}{{ range(99999) | sum }}{% endfor %}"}, "1,000,000 units of work"),
        ({"prompt": "{{ input.text * 30000 }}"}, "20,000,000 characters"),
        ({"prompt": "{{ [input] * 100000 }}"}, "the limit of"),
        ({"prompt": "Hi", "when": "input.lits"}, "cannot fill in `when`: a field is missing"),
        ({"prompt": "Hi", "for_each": "input.text"}, "`for_each` must give a list"),
    ],
)
def test_a_template_that_cannot_be_filled_in_fails_its_step(options, message):
    state = chain(ds.LLMStep("a", **options)).execute({"list": [], "text": "x" * 1000})
    assert statuses(state) == {"a": "failed"}
    assert message in state.error
    assert "test_running.py:" in state.error


async def test_a_step_starts_as_soon_as_its_own_dependencies_finish(runtime):
    slow, last = Gate(), Gate()
    steps = [ds.ToolStep("slow", lambda: slow.wait()), ds.ToolStep("a", nothing)]
    run = runtime.start(chain(*steps, ds.ToolStep("b", lambda: last.wait(), dependencies="a")))
    await last.reached
    assert statuses(await run.state()) == {"slow": "running", "a": "finished", "b": "running"}
    slow.open(), last.open()
    assert (await run.result()).status == "finished"


@pytest.mark.parametrize("workers", [1, 3])
def test_steps_and_items_share_the_workers(workers):
    busy = []

    def watch(event):
        if event.step and event.step != "each":
            busy.append((busy or [0])[-1] + {"step_started": 1, "step_finished": -1}[event.type])

    steps = [ds.ToolStep("each", nothing, for_each="range(5)"), *(ds.ToolStep(name, nothing) for name in "abcd")]
    assert chain(*steps, max_workers=workers).execute(listeners=[watch]).output["each"] == [1] * 5
    assert max(busy) == workers


def test_a_false_when_skips_all_behind_it_up_to_a_settled_join():
    state = chain(
        ds.LLMStep("big", prompt="big", when="input > 10"),
        ds.LLMStep("bigger", prompt="bigger", dependencies="big"),
        ds.LLMStep("small", prompt="small", when="{{ input <= 10 }}"),
        ds.LLMStep("either", prompt="{{ bigger or small }}", dependencies=["bigger", "small"], join="settled"),
    ).execute(3)
    assert state.output == {"big": None, "bigger": None, "small": "small", "either": "small"}
    assert [(step.skipped, step.error) for step in state.steps[:2]] == [(True, "the `when` of big was false")] * 2


def test_a_settled_join_takes_the_failures_behind_it():
    state = chain(
        ds.ToolStep("a", boom),
        ds.ToolStep("b", nothing, dependencies="a"),
        ds.ToolStep("c", lambda a, b: [a, b], dependencies="b", join="settled"),
    ).execute()
    assert state.output["c"] == [None, None]
    assert statuses(state) == {"a": "failed", "b": "skipped", "c": "finished"}


def test_a_failure_ends_the_run_after_the_other_branches():
    state = chain(
        ds.ToolStep("a", boom), ds.ToolStep("b", nothing), ds.ToolStep("c", nothing, dependencies="b"), max_workers=1
    ).execute()
    assert state.error == "KeyError: 'boom' (in step a)"
    assert statuses(state) == {"a": "failed", "b": "finished", "c": "finished"}


def test_each_item_is_a_step_and_the_outputs_keep_their_order():
    second = Gate()

    async def double(item: int) -> int:
        await second if item == 1 else second.open()
        return item * 2

    state = chain(ds.ToolStep("a", double, for_each="input"), ds.ToolStep("b", boom, for_each="[]")).execute([1, 2, 2])
    assert state.output == {"a": [2, 4, 4], "b": []}
    assert [step.path for step in state.steps] == ["a", "b", "a/a", "a/a#2", "a/a#3"]


def test_typed_output_is_corrected_until_it_fits_and_keeps_its_type():
    def year(figure: Figure) -> int:
        return figure.day.year

    model = ScriptedModel(["Sure!", '{"amount": "much"}', '```json\n{"amount": 2, "day": "2026-01-31"}\n```'])
    state = chain(
        ds.LLMStep("figure", prompt="?", output=Figure, model=model),
        ds.ToolStep("year", year, dependencies="figure"),
    ).execute()
    assert state.output == {"figure": Figure(2.0, date(2026, 1, 31)), "year": 2026}
    assert model.requests[0].output_schema["required"] == ["amount", "day"]
    assert "amount: Input should be a valid number" in model.requests[2].messages[-1].text


def test_a_reply_that_breaks_its_schema_fails_the_step():
    model = ScriptedModel(lambda request: '"maybe"')
    state = chain(ds.LLMStep("a", prompt="?", output={"enum": ["yes", "no"]}, retries=1), model=model).execute()
    assert len(model.requests) == 6
    assert "does not fit `output` ($: 'maybe' is not one of ['yes', 'no'])" in state.error


def test_a_step_has_its_own_model_instructions_and_settings():
    own, swapped = echo(), echo()
    chain(
        ds.LLMStep("a", prompt="a", model=own, instructions="Speak {{ input }}.", settings={"temperature": 0}),
        ds.LLMStep("b", prompt="b"),
        model="usual",
    ).execute("Czech", models={"usual": swapped})
    assert [(each.instructions, each.settings) for each in own.requests] == [("Speak Czech.", {"temperature": 0})]
    assert [each.messages[0].text for each in swapped.requests] == ["b"]


def test_a_missing_model_is_found_before_any_step_runs():
    inner = ds.Chain("inner", steps=[ds.LLMStep("b", prompt="Hi")])
    outer = chain(ds.ToolStep("a", nothing), ds.ToolStep("inner", inner, dependencies="a"))
    state = outer.execute()
    assert ("step 'b': it has no model" in state.error, state.steps) == (True, [])
    assert outer.execute(models={"*": echo()}).output["inner"] == {"b": "Hi"}


def test_flows_agents_and_chains_nest_in_a_chain_and_it_in_them():
    @ds.flow
    async def dated(amount: float) -> Figure:
        return Figure(amount, date(2026, 1, 1))

    inner = chain(
        ds.ToolStep("amount", lambda input: input * 2),
        ds.ToolStep("figure", dated, dependencies="amount"),
        ds.ToolStep(
            "said", ds.Agent("talker", model=echo()), arguments={"input": "{{ figure.day }}"}, dependencies="figure"
        ),
    )
    outer = chain(ds.ToolStep("each", inner, for_each="input"))

    @ds.flow
    async def top() -> list[tuple[float, str]]:
        return [(each["figure"].amount, each["said"]) for each in (await outer([1, 2]))["each"]]

    assert top.execute().output == [(2, "2026-01-01"), (4, "2026-01-01")]


@pytest.mark.parametrize("nested", [False, True])
def test_retries_run_a_tool_or_a_program_again(nested):
    results = iter([0, 0, 1])

    def divide():
        return 6 // next(results)

    tool = chain(ds.ToolStep("a", divide)) if nested else divide
    assert chain(ds.ToolStep("a", tool, retries=2)).execute().output["a"] == ({"a": 6} if nested else 6)


@pytest.mark.parametrize("nested", [False, True])
def test_an_effect_that_times_out_is_not_retried(nested):
    calls = []

    async def hang():
        calls.append(1)
        await asyncio.Future()

    tool = chain(ds.ToolStep("a", hang)) if nested else hang
    state = chain(ds.ToolStep("a", tool, timeout=0.2, retries=2)).execute()
    assert "Step a took longer than its timeout of 0.2 s" in state.error
    assert len(calls) <= 1


def test_a_file_runs_with_its_types_and_hands_its_model_down(tmp_path):
    (tmp_path / "inner.yaml").write_text("steps: [{name: n, prompt: '{{ input }}', output: 'list[int]'}]")
    (tmp_path / "outer.yaml").write_text("""
        model: usual
        steps:
          - {name: a, prompt: '{"size": 2, "unit": "m"}', output: {size: int, unit: [m, km]}}
          - {name: b, chain: inner.yaml, dependencies: a, for_each: [1, 2], arguments: {input: "{{ [a.size, item] }}"}}
          - {name: c, prompt: Never, when: false}
    """)
    output = ds.Chain.load(tmp_path / "outer.yaml").execute(models={"usual": echo()}).output
    assert output == {"a": {"size": 2, "unit": "m"}, "b": [{"n": [2, 1]}, {"n": [2, 2]}], "c": None}


def test_ten_thousand_steps_run_in_a_row():
    async def count(**before):
        return sum(before.values()) + 1

    steps = [ds.ToolStep(f"s{n}", count, dependencies=[f"s{n - 1}"] if n else []) for n in range(10_000)]
    assert chain(*steps).execute().output["s9999"] == 10_000


def test_ten_thousand_steps_run_side_by_side_and_join():
    steps = [ds.ToolStep(f"s{n}", nothing) for n in range(10_000)]
    total = ds.ToolStep("total", lambda **all: sum(all.values()), dependencies=[step.name for step in steps])
    assert chain(*steps, total).execute().output["total"] == 10_000


def test_an_image_that_a_prompt_prints_is_sent_as_an_image():
    model, scan = echo(), ds.Image(bytes(range(256)), "image/png")
    program = chain(ds.LLMStep("a", prompt="Read {{ input.scan }} for {{ input.who }}."), model=model)
    program.execute({"scan": scan, "unused": ds.Image(b"x", "image/png"), "who": "Ann"})
    assert model.requests[0].messages[0].parts == (ds.Text("Read [image 1] for Ann."), scan)
