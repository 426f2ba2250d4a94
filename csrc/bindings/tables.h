// Whether Python dictionaries are as they were. A module asks at every call, when the last run has
// pushed them all out of the cache, and Python's own comparison would fetch far more.
#pragma once

#include <pybind11/pybind11.h>

#include "engine/errors.h"

namespace fastsr {

inline bool tables_hold(const pybind11::list& tables, const pybind11::list& items) {
  PyObject* const* item = PySequence_Fast_ITEMS(items.ptr());
  PyObject* const* const end = item + items.size();
  for (const pybind11::handle table : tables) __builtin_prefetch(table.ptr());
  for (const pybind11::handle table : tables) {
    require(PyDict_Check(table.ptr()), "expected a list of dictionaries");
    if (item == end || *item++ != table.ptr()) return false;
    if (!PyDict_GET_SIZE(table.ptr())) continue;  // Most are empty: fetch no more of them.
    PyObject *key, *value;
    for (Py_ssize_t position = 0; PyDict_Next(table.ptr(), &position, &key, &value); item += 2) {
      if (end - item < 2 || item[0] != key || item[1] != value) return false;
    }
  }
  return item == end;
}

}  // namespace fastsr
