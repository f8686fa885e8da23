// Sees the first call of a function that is written in C, without putting another object in its
// place. PyTorch knows its own functions by identity, and treats a stand-in differently.
#pragma once

#include "client/python/python_api.h"

namespace ringside::python {

// Takes a callable and the name of its use. Returns whether it is of a kind that can be watched so.
PyObject* WatchBuiltin(PyObject* module, PyObject* arguments);

}  // namespace ringside::python
