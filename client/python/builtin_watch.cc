#include "client/python/builtin_watch.h"

namespace ringside::python {
namespace {

using Vectorcall = PyObject* (*)(PyObject*, PyObject* const*, size_t, PyObject*);

// PyCFunctionObject. The stable ABI hides it, so LayoutOf checks it against what that does tell.
struct BuiltinLayout {
  PyObject base;
  PyMethodDef* method;
  PyObject* self;
  PyObject* module;
  PyObject* weak_references;
  // Null for a function that takes a tuple of arguments. The interpreter has no short cut for
  // those, so once this is set, every call comes here.
  Vectorcall vectorcall;
};

// From watched functions to lists of their names.
PyObject* names_of_builtin = nullptr;

BuiltinLayout* LayoutOf(PyObject* function) {
  if (Py_TYPE(function) != &PyCFunction_Type) return nullptr;
  const Reference size(
      PyObject_GetAttrString(reinterpret_cast<PyObject*>(&PyCFunction_Type), "__basicsize__"));
  auto* layout = reinterpret_cast<BuiltinLayout*>(function);
  const bool fits = size && PyLong_AsSize_t(size.get()) == sizeof(BuiltinLayout) &&
                    (PyCFunction_GetFlags(function) & METH_VARARGS) != 0 &&
                    layout->method->ml_meth == PyCFunction_GetFunction(function);
  PyErr_Clear();
  return fits ? layout : nullptr;
}

PyObject* FirstCall(PyObject* function, PyObject* const* arguments, size_t count_and_flag,
                    PyObject* keywords) {
  reinterpret_cast<BuiltinLayout*>(function)->vectorcall = nullptr;
  PyObject* names = PyDict_GetItem(names_of_builtin, function);
  for (Py_ssize_t i = 0; names != nullptr && i < PyList_Size(names); ++i) {
    const Text name(PyList_GetItem(names, i));
    if (!name) return nullptr;
    ringside_log_usage_once(name.view(), nullptr, 0);
  }

  const auto count = static_cast<Py_ssize_t>(count_and_flag & PY_SSIZE_T_MAX);
  const Reference positional(PyTuple_New(count));
  const Reference named(keywords != nullptr ? PyDict_New() : nullptr);
  if (!positional || (keywords != nullptr && !named)) return nullptr;
  for (Py_ssize_t i = 0; i < count; ++i)
    PyTuple_SetItem(positional.get(), i, Py_NewRef(arguments[i]));
  for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_Size(keywords); ++i) {
    if (PyDict_SetItem(named.get(), PyTuple_GetItem(keywords, i), arguments[count + i]) != 0) {
      return nullptr;
    }
  }
  return PyObject_Call(function, positional.get(), named.get());
}

}  // namespace

PyObject* WatchBuiltin(PyObject* /*module*/, PyObject* arguments) {
  PyObject* function = nullptr;
  PyObject* name = nullptr;
  if (PyArg_ParseTuple(arguments, "OU", &function, &name) == 0) return nullptr;
  BuiltinLayout* layout = LayoutOf(function);
  if (layout == nullptr || (layout->vectorcall != nullptr && layout->vectorcall != FirstCall)) {
    return PyBool_FromLong(0);
  }
  if (names_of_builtin == nullptr && (names_of_builtin = PyDict_New()) == nullptr) return nullptr;
  PyObject* known = PyDict_GetItem(names_of_builtin, function);
  const Reference names(known != nullptr ? Py_NewRef(known) : PyList_New(0));
  if (!names || PyList_Append(names.get(), name) != 0 ||
      PyDict_SetItem(names_of_builtin, function, names.get()) != 0) {
    return nullptr;
  }
  layout->vectorcall = FirstCall;
  return PyBool_FromLong(1);
}

}  // namespace ringside::python
