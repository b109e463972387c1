"""Revenue, costs and profit as a chain, on the local model (the `local` extra), so it needs no key.

python examples/margin.py cancel q3       # start run q3, and cancel it while the summary streams
python examples/margin.py resume q3       # go on from there, up to the question
python examples/margin.py approve q3      # answer it, from any process that has margin.db

`start` runs straight to the question, and `--yaml` takes the chain from margin.yaml.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import dalsegno as ds

REPORT = "In the third quarter our revenue was 1200 dollars."


@dataclass
class Revenue:
    dollars: int


@ds.tool(idempotent=True)
def load_costs() -> int:
    costs = {"rent": 300, "wages": 450}
    ds.context().emit("costs", costs)
    return sum(costs.values())


@ds.tool(idempotent=True)
def subtract(revenue: Revenue, costs: int) -> int:
    return revenue.dollars - costs


margin = ds.Chain(
    "margin",
    model="local",
    steps=[
        ds.LLMStep("revenue", title="Find the revenue", prompt="{{ input }}\nWhat was the revenue?", output=Revenue),
        ds.ToolStep("costs", load_costs, title="Load the costs"),
        ds.ToolStep("profit", subtract, title="Work out the profit", dependencies=["revenue", "costs"]),
        ds.LLMStep(
            "summary",
            title="Write a summary",
            prompt="Tell the team in one sentence that we made a profit of {{ profit }} dollars.",
            dependencies="profit",
        ),
        ds.HumanStep(
            "approved",
            title="Ask for approval",
            prompt="Publish this? {{ summary }}",
            answer=bool,
            dependencies="summary",
        ),
    ],
)


def show_end(step: ds.StepState) -> None:
    detail = f"{step.error} after {step.partial!r}" if step.error else step.output
    print(f"\n{step.name} {step.status}: {detail}")


callbacks = ds.Callbacks(
    on_step_start=lambda number, title: print(f"{number}. {title}"),
    on_llm_chunk=lambda chunk: print(chunk, end="", flush=True),
    on_step_event=lambda number, kind, payload: print(f"{kind}: {payload}"),
    on_step_complete=show_end,
    on_progress=lambda done, total: print(f"[{done}/{total}]"),
    on_human_input_requested=lambda question: print(question.prompt),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("action", choices=["start", "cancel", "resume", "approve"])
    parser.add_argument("id")
    parser.add_argument("--yaml", action="store_true")
    options = parser.parse_args()
    chain = ds.Chain.load(Path(__file__).with_suffix(".yaml"), tools=[load_costs, subtract]) if options.yaml else margin

    with ds.Runtime("margin.db", programs=[chain], listeners=[callbacks]) as runtime:
        starting = options.action in ("start", "cancel")
        run = runtime.start(chain, REPORT, id=options.id) if starting else runtime.get(options.id)
        if options.action == "cancel":
            run.suspend(at="chunk:summary").wait()
            run.cancel().wait()
        elif options.action == "resume":
            run.resume().wait()
        elif options.action == "approve":
            run.answer(True).wait()
        state = run.result().wait()
    print(f"Run {state.id} is {state.status}.", state.output if state.status == "finished" else state.error or "")


if __name__ == "__main__":
    main()
