import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SOURCES = HERE.parents[1] / "csrc"


@pytest.fixture(scope="module")
def takers(tmp_path_factory):
    program = tmp_path_factory.mktemp("team") / "little_cores"
    files = [HERE / "little_cores.cpp", SOURCES / "engine/team.cpp"]
    subprocess.run(
        ["c++", "-std=c++20", "-pthread", "-I", SOURCES, *files, "-o", program], check=True
    )
    return lambda *numbers: subprocess.check_output(
        [program, *map(str, numbers)], text=True, timeout=60
    )


@pytest.mark.parametrize("speeds", [(1, 0.125), (0.125, 1)])
def test_a_little_core_helps_but_leaves_the_last_tasks(takers, speeds):
    order = takers(200, *speeds)
    assert set(order) == {"B", "l"}
    assert order.endswith("B" * 8)


@pytest.mark.parametrize("speeds", [(1, 0.125), (0.125, 1)])
def test_a_short_job_stays_on_the_big_core(takers, speeds):
    assert takers(8, *speeds) == "B" * 8


def test_little_cores_alone_do_everything(takers):
    assert takers(8, 0.4, 0.4) == "l" * 8


def test_nothing_is_left_for_a_big_core_that_was_not_lent_again(takers):
    assert takers(8, 0.4, 1, "alone") == "l" * 8
