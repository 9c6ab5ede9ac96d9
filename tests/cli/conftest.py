import shlex

import pytest

from boostrank.cli.main import main


@pytest.fixture
def run(capsys):
    def run(command, status=0):
        assert main(shlex.split(command)) == status, capsys.readouterr().err
        return capsys.readouterr()

    return run
