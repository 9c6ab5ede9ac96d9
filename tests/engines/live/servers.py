"""Run a search engine on loopback for the length of a test module.

The modules in this folder are not named ``test_*``, so only ``make test-engines`` runs them.
"""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import requests

_SECONDS_TO_START = 180


def installed(variable):
    """Return the folder in which the Makefile has put an engine."""
    return Path(os.environ[variable]).resolve()


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Client:
    """Sends requests to one server, and raises with its answer if one fails."""

    def __init__(self, url):
        self.url = url

    def __call__(self, method, path, **arguments):
        headers = {"Content-Type": "application/json"}
        answer = requests.request(method, self.url + path, headers=headers, timeout=60, **arguments)
        assert answer.ok, answer.text
        return answer.json()


@contextmanager
def running(command, environment, log, ready_url):
    """Start a server, wait until it answers, and end it whatever happens."""
    # By default SIGTERM, as from a time limit, would skip the clean-up below.
    earlier_handler = signal.signal(signal.SIGTERM, _interrupt)
    with log.open("w") as output:
        server = subprocess.Popen(
            command,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + _SECONDS_TO_START
        while not _answers(ready_url):
            is_starting = server.poll() is None and time.monotonic() < deadline
            assert is_starting, f"The server did not start:\n{log.read_text()[-5000:]}"
            time.sleep(0.5)
        yield
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)  # Its data is thrown away.
        server.wait()
        signal.signal(signal.SIGTERM, earlier_handler)


def _interrupt(signal_number, frame):
    raise KeyboardInterrupt  # pytest then ends the run, and tears its fixtures down.


def _answers(url):
    try:
        return requests.get(url, timeout=10).ok
    except requests.RequestException:
        return False
