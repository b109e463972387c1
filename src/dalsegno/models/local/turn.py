"""One reply of the local model: a tool call, a typed value, or text."""

import threading
from collections.abc import Callable
from pathlib import Path

from dalsegno.errors import ModelError
from dalsegno.journal.messages import Image, Message, Part, Text, ToolCall, Usage
from dalsegno.models.history import new_call_id
from dalsegno.models.local import prompts
from dalsegno.models.local.engine import Engine
from dalsegno.models.local.values import ValueWriter, dumps
from dalsegno.models.protocol import Reply, Request


def answer(folder: Path, request: Request, emit: Callable[[str], object], stop: threading.Event) -> Reply:
    """The reply to `request`, whose text also goes to `emit` as it is written. Gives up once `stop` is set."""
    if any(isinstance(part, Image) for message in request.messages for part in message.parts):
        raise ModelError("The local model cannot see images: use a model that can, or leave the image out.")
    engine = Engine(folder, request.settings, stop)
    part: Part
    if _may_call(request):
        part = _call(engine, request)
    elif request.output_schema is not None:
        part = Text(dumps(ValueWriter(engine, request.output_schema).write(prompts.for_value(request))))
        emit(part.text)
    else:

        def pass_on(piece: str) -> None:
            emit(piece)

        part = Text(engine.write(prompts.for_text(request), pass_on))
    usage = Usage(engine.read, engine.written)
    return Reply(Message("assistant", (part,)), usage, "length" if engine.cut_short else "stop")


def _may_call(request: Request) -> bool:
    """Whether a turn is beginning. Shown its tools again after a result, the model would only repeat the call."""
    if not request.tools or request.settings.get("tool_choice") == "none":
        return False
    latest = next((message for message in reversed(request.messages) if message.role == "assistant"), None)
    return latest is None or not latest.tool_calls


def _call(engine: Engine, request: Request) -> ToolCall:
    tools = {f'{tool.name}"': tool for tool in request.tools}
    prompt = prompts.for_call(request) + '<tool_call>[{"name": "'
    chosen = engine.choose(prompt, list(tools))
    arguments = ValueWriter(engine, tools[chosen].parameters).write(f'{prompt}{chosen}, "arguments":')
    return ToolCall(new_call_id(), tools[chosen].name, dumps(arguments))
