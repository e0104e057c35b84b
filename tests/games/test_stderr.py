import os
import threading
import time

import pytest

from dqn_games.support.errors import silenced_stderr, stderr_unless_it_fails


@pytest.mark.parametrize("quiet", [silenced_stderr, stderr_unless_it_fails])
def test_stderr_comes_back_though_the_first_thread_in_is_the_first_out(capfd, quiet):
    def stay(seconds):
        with quiet():
            time.sleep(seconds)

    threads = [threading.Thread(target=stay, args=(seconds,)) for seconds in (0.02, 0.04, 0.06, 0.08)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    os.write(2, b"heard")
    assert capfd.readouterr().err == "heard"
