import multiprocessing
import warnings


def assert_passes_in_a_fork(check):
    """Fails if `check` raises or hangs in a forked child."""
    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*multi-threaded", DeprecationWarning)
        child.start()
    child.join(60)
    assert child.exitcode == 0, "it hangs" if child.is_alive() else "see its standard error"
