import os
import signal

import pytest

from fastsr.runtime.child import in_child


def test_the_result_comes_from_another_process():
    assert in_child(os.getppid) == os.getpid()


def test_printing_does_not_spoil_the_result():
    assert in_child(print, "noise") is None
    assert in_child(os.write, 1, b"noise") == 5


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        ((int, "x"), ValueError, "invalid literal"),
        ((divmod, 1, 0), ChildProcessError, "status 1. ZeroDivisionError"),
        ((signal.raise_signal, signal.SIGKILL), ChildProcessError, "want of memory"),
    ],
)
def test_a_failure_names_its_cause(call, error, message):
    with pytest.raises(error, match=message):
        in_child(*call)
