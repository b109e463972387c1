import json
import logging
import socket
import sys
import traceback
from dataclasses import replace

import pytest

from dalsegno.models import model
from dalsegno.models.providers import PROVIDERS
from tests.models.talk import ask, failure
from tests.support.strict import KEY, Break, Fault, Hold, Raw, Say, serving


@pytest.mark.parametrize(
    ("fault", "passing", "words"),
    [
        (Fault(429), True, "per_minute"),
        (Fault(429, code="insufficient_quota"), False, "out of credit"),
        (Fault(500, "It\nbroke"), True, "(500: It broke)"),
        (Fault(529, "Overloaded"), True, "Overloaded"),
        (Fault(400, code="context_length_exceeded"), False, "max_context_tokens"),
        (Fault(400, "prompt is too long: 300000 tokens"), False, "max_context_tokens"),
        (Fault(400, "Unknown parameter: tempo"), False, "tempo"),
        (Fault(404), False, "model's name"),
        (Fault(500, headers={"x-should-retry": "false"}), False, "500"),
        (Fault(200), False, "application/json, not a stream"),
        (Say("Half", Fault(500, "Overloaded")), True, "Overloaded"),
        (Say("Half", Fault(400, code="context_length_exceeded")), False, "max_context_tokens"),
        (Say("Half", Break()), True, "connection"),
        (Say("Half", Break(cleanly=True)), True, "ended before"),
        (Say("Half", Raw("event: message_delta\ndata: {oops\n\n")), True, "not JSON"),
        (Say("Half", Raw("event: message_delta\ndata: [1]\n\n")), True, "protocol"),
    ],
)
async def test_a_fault_is_one_attempt_that_names_its_cause(strict, fault, passing, words):
    strict.script(fault, "Recovered.")
    faulty = strict.model(max_concurrent=1)
    error = await failure(faulty)
    assert words in str(error)
    assert (error.passing, len(strict.requests)) == (passing, 1)
    assert (await ask(faulty)).text == "Recovered."


def event(**fields):
    return Raw(f"event: {fields.get('type', 'message')}\ndata: {json.dumps(fields)}\n\n")


def stopped(reason):
    return event(type="message_delta", delta={"stop_reason": reason})


def incomplete(reason):
    return event(
        type="response.incomplete", response={"status": "incomplete", "incomplete_details": {"reason": reason}}
    )


@pytest.mark.parametrize(
    ("prefix", "ending", "passing", "words"),
    [
        ("openai", event(error={"code": 400, "message": "No such grammar"}), False, "request was refused"),
        ("openai", event(choices=[{"finish_reason": "model_length"}]), False, "max_context_tokens"),
        ("openai-responses", Fault(200, code="rate_limit_exceeded"), True, "per_minute"),
        ("openai-responses", Fault(200, code="invalid_image_format"), False, "request was refused"),
        ("openai-responses", Fault(200, code="bio_policy"), False, "request was refused"),
        ("openai-responses", incomplete("reasoning_deadline_exceeded"), False, "reasoning_deadline_exceeded"),
        ("anthropic", event(type="error", error={"type": "authentication_error"}), False, "_API_KEY"),
        ("anthropic", stopped("model_context_window_exceeded"), False, "max_context_tokens"),
        ("anthropic", stopped("schema_enforcement_failed"), True, "schema"),
    ],
)
async def test_a_stream_that_ends_badly_is_retried_only_if_that_can_help(prefix, ending, passing, words):
    with serving(prefix) as server:
        server.script(Say("Half", ending))
        error = await failure(server.model())
    assert (error.passing, words in str(error)) == (passing, True), error


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"Retry-After": "7"}, 7),
        ({"Retry-After": "1", "Retry-After-Ms": "250"}, 0.25),
        ({"Retry-After": "Wed, 21 Oct 2015 07:28:00 GMT"}, 0),
        ({"Retry-After": "soon"}, None),
    ],
)
async def test_the_providers_own_wait_is_passed_on(strict, headers, seconds):
    strict.script(Fault(429, headers=headers))
    assert (await failure(strict.model())).retry_after == seconds


async def test_a_stalled_stream_is_given_up(strict):
    strict.script(Say("Half", Hold()))
    error = await failure(strict.model(), settings={"timeout": 0.1})
    assert error.passing
    assert "went silent" in str(error)


@pytest.mark.parametrize("prefix", PROVIDERS)
async def test_a_missing_server_is_named_without_the_urls_password(prefix):
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))  # held but not listening
        host = f"127.0.0.1:{ours.getsockname()[1]}"
        error = await failure(model(f"{prefix}:any", base_url=f"http://me:hunter2@{host}"))
    assert error.passing
    assert host in str(error)
    assert "server is running" in str(error)
    assert "hunter2" not in str(error)


async def test_the_key_shows_nowhere_even_when_the_server_quotes_it(strict, caplog):
    caplog.set_level(logging.DEBUG)
    key = "sk-wrong-9876543210"
    wrong = strict.model(api_key=key)
    error = await failure(wrong)
    assert "_API_KEY" in str(error)
    assert (error.passing, error.__context__) == (False, None)
    assert key not in "".join([*traceback.format_exception(error), repr(wrong), repr(vars(wrong)), caplog.text])


async def test_a_key_that_cannot_be_a_header_is_not_quoted(strict):
    assert "secret" not in str(await failure(strict.model(api_key="secret\nsecret")))


async def test_a_missing_key_is_reported_before_any_request_and_can_be_set_later(strict, monkeypatch):
    prefix = strict.wire.prefix
    monkeypatch.setitem(PROVIDERS, prefix, replace(PROVIDERS[prefix], default_url=strict.url))
    keyless, variable = model(strict.name), f"{strict.wire.variables}_API_KEY"
    assert f"set {variable}" in str(await failure(keyless))
    monkeypatch.setenv(variable, f"{KEY}\n")
    strict.script("Hello.")
    assert (await ask(keyless)).text == "Hello."


async def test_a_missing_extra_says_what_to_install(strict_anthropic, monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    assert "pip install '.[anthropic]'" in str(await failure(strict_anthropic.model()))


@pytest.mark.parametrize("form", ["{}", "http://{}a/v1"])
async def test_an_address_without_a_scheme_or_with_a_bad_port_is_explained(strict, form):
    error = await failure(strict.model(base_url=form.format(strict.url.split("/")[2])))
    assert "http://" in str(error)
    assert not error.passing


@pytest.mark.parametrize("settings", [{"timeout": "30"}, {"timeout": -1}, {"extra_headers": {"a": 1}}])
async def test_a_setting_of_the_wrong_kind_is_named(strict_chat, settings):
    with pytest.raises((TypeError, ValueError), match=f"setting '{min(settings)}' must be"):
        await ask(strict_chat.model(), settings=settings)
