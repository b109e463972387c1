"""Programs as people write them: postponed annotations, local types, classes and partials."""

from __future__ import annotations

import subprocess
import sys
import threading
from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial

import pytest

import dalsegno as ds


@dataclass
class Stay:
    day: date


def test_a_local_type_that_only_annotations_name_is_found():
    @dataclass
    class Point:
        x: int

    @ds.step
    async def move(x: int) -> Point:
        return {"x": x + 1}

    @ds.flow
    async def walk(start: Point) -> int:
        return (await move(start.x)).x

    def read(input: Point) -> int:
        return input.x

    assert walk.execute({"x": 1}).output == 2
    assert ds.Chain("c", steps=[ds.ToolStep("a", read)]).execute({"x": 5}).output == {"a": 5}


def test_a_type_may_be_defined_below_its_step_or_only_for_type_checkers():
    quote = "" if sys.version_info >= (3, 14) else "'"  # from then on, annotations are lazy as they are
    code = f"""
import dataclasses, dalsegno as ds
@ds.step
async def make(unused: {quote}Missing{quote}) -> {quote}Later{quote}: return Later(3)
@ds.flow
async def main() -> {quote}Later{quote}: return await make(None)
@dataclasses.dataclass
class Later: x: int
print(main.execute().output)
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "Later(x=3)\n", done.stderr


async def test_a_flow_can_be_a_method(store):
    class Shop:
        def __init__(self, price):
            self.price, self.lock = price, threading.Lock()

        @ds.step
        def cost(self, count: int) -> int:
            return self.price * count

        @classmethod
        @ds.step
        def discount(cls, percent: int) -> int:
            return percent

        @ds.flow
        async def sell(self, count: int) -> int:
            return await self.cost(count) - await self.discount(await ds.ask("Discount?", int))

    await Shop(3).sell.execute_async(2, store=store, id="r")
    async with ds.Runtime(store, programs=[Shop(100).sell]) as runtime:
        await runtime.get("r").answer(1)
        assert (await runtime.get("r").result()).output == 5
    with pytest.raises(TypeError, match="Take it from an instance"):
        await Shop.sell.execute_async(2)


def test_a_flow_can_be_a_partial_and_take_its_input_by_name():
    async def later(days: int, stay: Stay) -> date:
        return stay.day + timedelta(days)

    by_place, by_name = ds.flow(partial(later, 1)), ds.flow(partial(later, days=2))

    @ds.flow
    async def both(stay: Stay):
        return [await by_place(stay=stay), await by_name(stay)]

    assert both.execute({"day": "2030-01-01"}).output == ["2030-01-02", "2030-01-03"]
    with pytest.raises(TypeError, match="unexpected keyword argument 'days'"):
        by_place(days=3)


def test_a_chains_tool_can_be_a_class_or_a_partial_whose_keyword_is_also_a_steps_name():
    def nights(stay: Stay, rate: int) -> int:
        return stay.day.day * rate

    steps = [
        ds.ToolStep("stay", Stay, arguments={"day": "{{ input }}"}),
        ds.ToolStep("rate", lambda: 1),
        ds.ToolStep("bill", partial(nights, rate=10), dependencies=["stay", "rate"]),
    ]
    output = ds.Chain("c", steps=steps).execute("2030-01-04").output
    assert output == {"stay": Stay(date(2030, 1, 4)), "rate": 1, "bill": 40}


def test_a_chain_refuses_a_parameter_of_an_unknown_type_before_it_runs():
    def read(input: Missing) -> None:  # noqa: F821
        pass

    with pytest.raises(ValueError, match="step 'a': The type of input in read cannot be found"):
        ds.Chain("c", steps=[ds.ToolStep("a", read)])


def test_a_timeout_that_is_not_seconds_is_refused():
    with pytest.raises(ValueError, match="timeout must be seconds"):
        ds.step(timeout=timedelta(minutes=1))(lambda: None)


def test_execute_refuses_a_breakpoint_that_nothing_could_resume():
    with pytest.raises(ValueError, match=r"runtime\.start"):
        ds.Chain("c", steps=[ds.ToolStep("a", lambda: 1)]).execute(breakpoints=["before_step"])


def test_a_failures_traceback_is_the_users_own_code():
    @ds.step
    def look_up() -> int:
        return {}["key"]

    @ds.flow
    async def main():
        return await look_up()

    with pytest.raises(ds.RunFailed) as caught:
        _ = main.execute().output
    frames = [line for line in caught.value.__notes__[0].splitlines() if "File " in line]
    assert [frame.rpartition(" ")[2] for frame in frames] == ["look_up"]
