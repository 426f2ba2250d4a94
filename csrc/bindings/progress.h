#pragma once

#include <pybind11/pybind11.h>

#include <chrono>
#include <functional>

namespace fastsr {

// For a run without the GIL: a few times a second, lets Python see Ctrl-C and the finished share.
// `callback` may be None, and must outlive the result.
inline std::function<void(double)> python_progress(pybind11::handle callback) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kInterval{100};
  return [=, due = Clock::now() + kInterval](double share) mutable {
    if (Clock::now() < due) return;
    const pybind11::gil_scoped_acquire gil;
    if (PyErr_CheckSignals()) throw pybind11::error_already_set();
    if (!callback.is_none()) callback(share);
    due = Clock::now() + kInterval;
  };
}

}  // namespace fastsr
