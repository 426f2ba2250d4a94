import signal
import threading
import time

import pytest

from fastsr.media.video.handover import Handover, in_background
from fastsr.media.waiting import result_of


def through_a_future(work):
    return result_of(in_background(work))


def through_a_handover(work):
    [[result]] = Handover((work() for _ in range(1)), room=1, live=False)
    return result


@pytest.mark.parametrize("wait_for", [through_a_future, through_a_handover])
def test_a_signal_that_does_not_wake_the_main_thread_is_still_handled(wait_for):
    handled = threading.Event()

    def signal_this_thread():
        time.sleep(0.05)  # for the main thread to begin its wait
        signal.pthread_kill(threading.get_ident(), signal.SIGUSR1)
        return handled.wait(10)

    before = signal.signal(signal.SIGUSR1, lambda *_: handled.set())
    try:
        assert wait_for(signal_this_thread)
    finally:
        signal.signal(signal.SIGUSR1, before)
