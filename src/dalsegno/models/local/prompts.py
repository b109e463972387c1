"""A request as the text that SmolLM2 continues. Its own chat template knows nothing of tools."""

import re
from collections.abc import Iterable, Sequence

from dalsegno.journal.messages import Message, Text, ToolResult
from dalsegno.models.history import arguments_object, repaired
from dalsegno.models.local.values import dumps
from dalsegno.models.protocol import Request

_ANY_ID = re.compile(".*")
_DEFAULT_INSTRUCTIONS = "You are a helpful assistant. Answer briefly."
_HOW_TO_CALL = """You can call these functions:
{tools}

Call the one that helps with the user's request, taking its arguments from the request, in this form:
<tool_call>[{{"name": "function_name", "arguments": {{"parameter": "value"}}}}]</tool_call>"""
# A worked example of the form, about a function that no request offers.
_EXAMPLE = [
    ("user", "Who wrote the book Middlemarch?"),
    ("assistant", '<tool_call>[{"name": "find_book", "arguments": {"title": "Middlemarch"}}]</tool_call>'),
]


def for_text(request: Request) -> str:
    return _chat(request.instructions or _DEFAULT_INSTRUCTIONS, _turns(request.messages))


def for_value(request: Request) -> str:
    wanted = f"Answer in JSON that fits this schema: {dumps(dict(request.output_schema or {}))}"
    return _chat(f"{request.instructions}\n\n{wanted}", _turns(request.messages))


def for_call(request: Request) -> str:
    tools = "\n".join(
        dumps({"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)})
        for tool in request.tools
    )
    system = f"{request.instructions}\n\n{_HOW_TO_CALL.format(tools=tools)}"
    return _chat(system, [*_EXAMPLE, *_turns(request.messages)])


def _turns(messages: Sequence[Message]) -> list[tuple[str, str]]:
    """The conversation as plain turns. The model reads results best as facts that come before the question."""
    turns: list[tuple[str, str]] = []
    facts: list[str] = []
    asked: list[str] = []
    calls: dict[str, str] = {}
    for message in repaired(messages, _ANY_ID):
        for call in message.tool_calls:
            arguments = ", ".join(f"{key}={dumps(value)}" for key, value in arguments_object(call).items())
            calls[call.id] = f"{call.name}({arguments})"
        for part in message.parts:
            if isinstance(part, ToolResult):
                facts.append(f"{calls[part.call_id]} {'failed' if part.is_error else 'returned'}:\n{part.text}")
            elif isinstance(part, Text) and message.role == "user":
                asked.append(part.text)
        if message.role == "assistant" and not message.tool_calls:
            turns += _question(facts, asked), ("assistant", message.text)
            facts, asked = [], []
    return [*turns, _question(facts, asked)]


def _question(facts: list[str], asked: list[str]) -> tuple[str, str]:
    lead = [*facts, "Use that information to answer."] if facts else []
    return "user", "\n\n".join([*lead, "\n".join(asked)])


def _chat(system: str, turns: Iterable[tuple[str, str]]) -> str:
    # Content that spelt a control token could otherwise end its own turn.
    said = ((role, text.strip().replace("<|", "< |")) for role, text in [("system", system), *turns])
    return "".join(f"<|im_start|>{role}\n{text}<|im_end|>\n" for role, text in said) + "<|im_start|>assistant\n"
