from dataclasses import dataclass
from datetime import date
from enum import Enum
from typing import Any, Literal

import pytest

import dalsegno as ds
from dalsegno.cli import values
from dalsegno.journal.codec import Codec


class Size(Enum):
    SMALL = "small"


@dataclass
class Order:
    count: int


@pytest.mark.parametrize(
    ("declared", "text", "value"),
    [
        (str, "42", "42"),
        (str, '{"a": 1}', '{"a": 1}'),
        (str, '"quoted"', '"quoted"'),
        (str | None, "[1]", "[1]"),
        (Any, "42", "42"),
        (Any, "true", "true"),
        (Any, ' {"a": 1}\n', {"a": 1}),
        (Any, "[draft] Hello", "[draft] Hello"),
        (int, "42\n", 42),
        (int | None, "null", None),
        (bool, "Yes", True),
        (bool, "false", False),
        (list[str], '["a"]', ["a"]),
        (Order, '{"count": 1}', {"count": 1}),
        (Size, "small\n", "small"),
        (Literal["1", "2"], "1", "1"),
        (Literal[1, 2], "1", 1),
        (Literal[1, "many"], "1", 1),
        (int | str, "5", 5),
        (int | str, "five", "five"),
        (date, "2026-01-02", "2026-01-02"),
        (date, '"2026-01-02"', "2026-01-02"),
    ],
)
def test_text_is_read_as_its_declared_type(declared, text, value):
    read = values.typed(text, Codec(declared).schema, "It")
    assert (read, type(read)) == (value, type(value))


@pytest.mark.parametrize(("declared", "text"), [(float, "NaN"), (bool, "maybe"), (list, "[" * 100_000), (int, "")])
def test_what_is_not_json_is_refused_where_json_is_declared(declared, text):
    with pytest.raises(ValueError, match="It must be"):
        values.typed(text, Codec(declared).schema, "It")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "input").write_text("Привет\n世界\n", encoding=encoding, newline="\r\n")
    assert values.given(f"@{path}") == "Привет\n世界\n"


def test_a_file_in_a_legacy_encoding_or_over_the_limit_is_refused(tmp_path):
    (path := tmp_path / "input").write_text("café au lait", encoding="latin-1")
    with pytest.raises(ValueError, match="Save it as UTF-8"):
        values.read(str(path))
    with pytest.raises(ds.LimitExceeded):
        values.read(str(path), limit=4)


def test_a_broken_json_file_does_not_pass_for_text(tmp_path):
    (path := tmp_path / "order.json").write_text('{"count": 1,}')
    with pytest.raises(ValueError, match=r"order\.json must be JSON"):
        values.input_of(f"@{path}", {}, "It")
    assert values.input_of(f"@{path}", {"type": "string"}, "It") == '{"count": 1,}'
    assert values.input_of("Check order.json", {}, "It") == "Check order.json"


def test_text_may_begin_with_an_at_sign():
    assert values.given("@@ann hello") == "@ann hello"


def test_pairs_are_json_where_they_can_be():
    words = ["n=1", "s=a=b", 'q="1"', '{"more": [1]}', "empty="]
    assert values.pairs(words, "It") == {"n": 1, "s": "a=b", "q": "1", "more": [1], "empty": ""}
