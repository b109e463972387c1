import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from dalsegno.server import serve
from tests.server import shop
from tests.server.hosting import Served, api_client, server_sent
from tests.support.strict_script import Call, Hold, Say


def client(server, token):
    headers = {"Authorization": f"Bearer {token}"}
    return api_client(server.url, headers=headers)


def test_the_printed_link_has_the_only_token_that_works_and_ctrl_c_stops_cleanly(tmp_path):
    with Served(shop.__file__, tmp_path) as server:
        token = server.link.partition("#token=")[2]
        with client(server, token) as api:
            assert len(token) >= 32
            assert [program["name"] for program in api.get("/programs").json()] == ["support"]
            for wrong in ("", "Bearer", f"Bearer {token}x", f"Basic {token}", "Bearer é".encode()):
                refusal = api.get("/programs", params={"token": token}, headers={"Authorization": wrong})
                assert (refusal.status_code, refusal.headers["www-authenticate"]) == (401, "Bearer")
        server.process.send_signal(signal.SIGINT)
        code, errors = server.wait()
    assert (code, "Traceback" in errors, token in errors) == (0, False, False)


def test_sigterm_ends_streams_and_drains_and_the_next_server_carries_on(tmp_path, strict_chat):
    strict_chat.script(Say("Looking.", hold := Hold(), Call("find_order", {"number": "7"})), Say("Found it."))
    with Served(shop.__file__, tmp_path, DALSEGNO_TOKEN="chosen-token", **strict_chat.env) as server:
        assert "chosen-token" not in server.printed
        with client(server, "chosen-token") as api:
            api.post("/runs", json={"program": "support", "input": "Where is it?", "id": "r"})
            with ThreadPoolExecutor() as threads, api.stream("GET", "/runs/r/events") as response:
                seen = []
                for event_id, event in server_sent(response):
                    if event_id:
                        seen.append(event)
                    else:
                        stopping = threads.submit(api.post, "/runs/r/suspend", json={"at": "never"})
                    if event["type"] == "stop_requested":
                        server.process.terminate()
            assert stopping.result().status_code == 503
            hold.open()
            code, errors = server.wait()
            assert (code, "Traceback" in errors) == (0, False)

            server.start()
            with api.stream("GET", "/runs/r/events", headers={"Last-Event-ID": str(seen[-1]["seq"])}) as response:
                seen += [event for event_id, event in server_sent(response) if event_id]
            with api.stream("GET", "/runs/r/events") as response:
                whole = [event for _, event in server_sent(response)]
            assert api.get("/runs/r").json()["output"] == "Found it."
    # Text that a reader has heard live is not sent to it again as a record.
    assert [each for each in seen if each["type"] != "text"] == [each for each in whole if each["type"] != "text"]
    assert len(strict_chat.requests) == 2


def test_a_taken_port_and_an_unusable_token_are_named(monkeypatch):
    with (
        socket.create_server(("127.0.0.1", 0)) as taken,
        pytest.raises(ValueError, match="Choose another host or port"),
    ):
        serve([], store=None, port=taken.getsockname()[1])
    monkeypatch.setenv("DALSEGNO_TOKEN", "two words")
    with pytest.raises(ValueError, match="DALSEGNO_TOKEN must be"):
        serve([], store=None, port=0)
