"""The tests on real engines touch only their own server, and never leave it running."""

import signal
import sys

import pytest
import requests

from tests.engines.live.manual import run_recipe
from tests.engines.live.servers import free_port, running


def test_a_terminated_run_ends_its_server(tmp_path):
    port = free_port()
    url = f"http://127.0.0.1:{port}/"
    command = [
        sys.executable,
        "-m",
        "http.server",
        "--bind",
        "127.0.0.1",
        "-d",
        tmp_path,
        str(port),
    ]
    with pytest.raises(KeyboardInterrupt), running(command, {}, tmp_path / "output.txt", url):
        signal.raise_signal(signal.SIGTERM)
    with pytest.raises(requests.ConnectionError):
        requests.get(url, timeout=10)


def test_a_recipe_with_another_address_is_not_run(monkeypatch):
    code = 'url = "http://localhost:1/films"'
    monkeypatch.setattr("tests.engines.live.manual.recipe", lambda page: code)
    assert run_recipe("page.md", "http://localhost:1/films", "ours")["url"] == "ours"
    with pytest.raises(AssertionError):
        run_recipe("page.md", "http://localhost:2/films", "ours")
