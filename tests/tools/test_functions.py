import datetime
import enum
import functools
import threading
from typing import Annotated, Literal

import pydantic
import pytest

import dalsegno as ds
from dalsegno.testing import ScriptedModel

call = ScriptedModel.call
Count = int


class Seat(enum.Enum):
    AISLE = "aisle"


class Traveller(pydantic.BaseModel):
    name: str
    born: datetime.date


def use(tool, *calls, **options):
    """What the model is shown of a tool, and the results of its calls."""
    model = ScriptedModel([list(calls), "done"])
    assert ds.Agent("x", model=model, tools=[tool]).execute("Go.", **options).output == "done"
    return model.requests[0].tools[0], [part.text for part in model.requests[1].messages[-1].parts]


def test_the_schema_comes_from_the_signature_and_docstring_and_arguments_come_typed():
    def book(
        who: Traveller,
        /,
        seat: Seat,
        *,
        bags: Annotated[int, pydantic.Field(le=2)] = 1,
        meal: Literal["veg"] | None = None,
    ):
        """Book a flight.

        Only once.

        Args:
            seat: Where to sit.
        """
        return f"{who.born.year} {seat.name} {bags} {meal}"

    who = {"name": "Ada", "born": "1815-12-10"}
    spec, results = use(book, call("book", who=who, seat="aisle"), call("book", who=who, seat="aisle", bags=3))
    properties = spec.parameters["properties"]
    assert (spec.name, spec.description) == ("book", "Book a flight.\n\nOnly once.")
    assert (spec.parameters["required"], list(spec.parameters["$defs"])) == (["who", "seat"], ["Seat", "Traveller"])
    assert properties["bags"] == {"type": "integer", "default": 1, "maximum": 2}
    assert properties["seat"]["description"] == "Where to sit."
    assert results[0] == "1815 AISLE 1 None"
    assert "bags: Input should be less" in results[1]


def scale(factor: int, value: "Count") -> int:
    """Scale it."""
    return factor * value


class Scaler:
    factor = 2

    def __call__(self, value: "Count") -> int:
        """Scale it."""
        return self.factor * value

    async def plain(self, value: int) -> int:
        """Scale it."""
        return self.factor * value

    @ds.tool(idempotent=True)
    def decorated(self, value: int) -> int:
        """Scale it."""
        return self.factor * value


@pytest.mark.parametrize(
    ("tool", "name"),
    [
        (functools.partial(scale, 2), "scale"),
        (functools.partial(scale, factor=2), "scale"),
        (Scaler(), "Scaler"),
        (Scaler().plain, "plain"),
        (Scaler().decorated, "decorated"),
    ],
)
def test_any_callable_is_a_tool_and_what_is_bound_stays_hidden(tool, name):
    spec, results = use(tool, call(name, value=4), call(name, value=4, factor=100))
    assert (spec.description, list(spec.parameters["properties"])) == ("Scale it.", ["value"])
    assert (results[0], "factor: Unexpected" in results[1]) == ("8", True)


def test_a_tool_is_its_plain_function_outside_a_run():
    assert ds.tool(scale)(2, 3) == 6


def test_a_result_is_shown_as_text_or_json():
    def give(index: int):
        return ["é", None, {"a": [1]}, Traveller(name="Ada", born="1815-12-10")][index]

    _, results = use(give, *(call("give", index=index) for index in range(4)))
    assert results == ["é", "null", '{"a":[1]}', '{"name":"Ada","born":"1815-12-10"}']


def test_a_retry_gets_fresh_arguments_the_deps_and_the_same_key():
    seen = []

    @ds.tool(retries=1)
    def add(items: list[int]) -> list[int]:
        seen.append(ds.context().idempotency_key)
        items.append(ds.context().deps)
        if len(seen) == 1:
            raise ConnectionError
        return items

    assert use(add, call("add", items=[1]), deps=7)[1] == ["[1,7]"]
    assert seen[0] == seen[1]


def test_a_parameter_that_no_model_can_fill_in_fails_the_run_before_any_call():
    def wait(event: threading.Event):
        pass

    state = ds.Agent("x", model=(model := ScriptedModel([])), tools=[wait]).execute("Go.")
    assert ("Tool wait" in state.error, "deps" in state.error, model.requests) == (True, True, [])


def test_an_approval_function_must_name_the_tools_parameters():
    with pytest.raises(TypeError, match="takes amount"):
        ds.tool(approval=lambda amount: True)(scale)
