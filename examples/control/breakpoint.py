"""Stop before a model call, read the state, and change the prompt and the memory.

python examples/control/breakpoint.py [MODEL]
"""

import sys

import dalsegno as ds


def customer_plan() -> str:
    """The plan that the customer is on."""
    return f"The customer is on the {ds.context().memory['plan']} plan."


agent = ds.Agent("support", model=sys.argv[1] if len(sys.argv) > 1 else "local", tools=[customer_plan])

with ds.Runtime() as runtime:
    run = runtime.start(agent, "Which plan is the customer on?", memory={"plan": "free"}, breakpoints=["before_model"])
    state = run.until("suspended").wait()
    print(f"At {state.suspended_at}: {state.messages[-1].text!r}, with {state.memory}")

    run.edit(instructions="Answer in one short sentence.", memory={"plan": "gold"}, breakpoints=[])
    run.resume()
    print(run.result().wait().output)
