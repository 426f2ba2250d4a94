"""Waiting for another thread without missing Ctrl-C."""

from concurrent.futures import Future, wait

# A signal that comes just before a wait, or goes to another thread, does not end it.
SIGNAL_SECONDS = 0.1


def result_of[T](future: Future[T]) -> T:
    while not future.done():
        wait([future], SIGNAL_SECONDS)
    return future.result()
