import io
import sys

import pytest


@pytest.fixture
def typed(cli, monkeypatch):
    def play(text, *flags):
        data = text if isinstance(text, bytes) else text.encode()
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
        return cli("dqn-play", "--mode", "use", *flags)

    return play
