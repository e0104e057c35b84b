import pytest

from benchmarks.crashes import survives
from tests.support import small_flags


@pytest.mark.slow
@pytest.mark.parametrize(("name", "every"), [("classic", 20), ("strong", 64), ("strong-2048", 640)])
def test_each_learner_survives_sigkill(name, every, tmp_path):
    flags = small_flags(name, f"save.every={every}", f"log.every={every}")
    assert survives(flags, kills=4, folder=tmp_path) >= 1
