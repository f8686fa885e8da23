// ringside.span: a context manager and a decorator.
#pragma once

#include "client/python/python_api.h"

namespace ringside::python {

// Comes once, before all else here.
bool AddSpanType(PyObject* module);

PyObject* NewSpan(PyObject* module, PyObject* name);

// Takes the module asyncio. From then on, spans nest within each task and not across tasks.
PyObject* FollowTasks(PyObject* module, PyObject* asyncio);

}  // namespace ringside::python
