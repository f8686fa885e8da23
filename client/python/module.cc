// The extension ringside._native. It uses CPython's stable ABI and no C++ library, so that one
// build loads quickly into every Python, and brings nothing that could clash with another module.

#include <array>
#include <memory>

#include "client/python/builtin_watch.h"
#include "client/python/python_api.h"
#include "client/python/span.h"

namespace ringside::python {
namespace {

PyObject* capture_type = nullptr;
bool program_has_set_rank = false;
void (*optimizer_listener)(uint64_t identity) = nullptr;

bool HasArguments(const char* function, Py_ssize_t given, Py_ssize_t wanted) {
  if (given == wanted) return true;
  PyErr_Format(PyExc_TypeError, "%s() takes %zd positional argument(s), not %zd", function, wanted,
               given);
  return false;
}

using PairsRecorder = void (*)(const ringside_text* texts, const ringside_pair* pairs,
                               size_t count);

// For functions that take up to two texts, and keywords with values of any type.
PyObject* RecordWithKeywords(const char* function, Py_ssize_t text_count,
                             PyObject* const* arguments, Py_ssize_t given, PyObject* keywords,
                             PairsRecorder record) {
  if (!HasArguments(function, given, text_count)) return nullptr;
  const Py_ssize_t pair_count = keywords != nullptr ? PyTuple_Size(keywords) : 0;
  // Keeps the bytes alive until they are recorded.
  const Reference kept(PyList_New(0));
  const auto keep = [&](PyObject* text, ringside_text& view) {
    const Text bytes(text);
    view = bytes.view();
    return bytes && PyList_Append(kept.get(), bytes.owner()) == 0;
  };
  if (!kept) return nullptr;
  std::array<ringside_text, 2> texts = {};
  for (Py_ssize_t i = 0; i < text_count; ++i) {
    if (!keep(arguments[i], texts[i])) return nullptr;
  }
  const std::unique_ptr<ringside_pair, decltype(&PyMem_Free)> pairs(
      PyMem_New(ringside_pair, pair_count), PyMem_Free);
  if (pairs == nullptr) return PyErr_NoMemory();
  for (Py_ssize_t i = 0; i < pair_count; ++i) {
    auto& [key, value] = pairs.get()[i];
    const Reference text(PyObject_Str(arguments[given + i]));
    if (!text || !keep(text.get(), value) || !keep(PyTuple_GetItem(keywords, i), key))
      return nullptr;
  }
  record(texts.data(), pairs.get(), pair_count);
  return None();
}

PyObject* LogUsage(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t given,
                   PyObject* keywords) {
  return RecordWithKeywords("log_usage", 1, arguments, given, keywords,
                            [](const ringside_text* texts, const ringside_pair* pairs,
                               size_t count) { ringside_log_usage(texts[0], pairs, count); });
}

PyObject* RecordGraph(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t given,
                      PyObject* keywords) {
  return RecordWithKeywords(
      "record_graph", 2, arguments, given, keywords,
      [](const ringside_text* texts, const ringside_pair* pairs, size_t count) {
        ringside_record_graph(texts[0], texts[1], pairs, count);
      });
}

PyObject* SetFact(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t given,
                  PyObject* keywords) {
  return RecordWithKeywords("set_fact", 2, arguments, given, keywords,
                            [](const ringside_text* texts, const ringside_pair*, size_t) {
                              ringside_set_fact(texts[0], texts[1]);
                            });
}

PyObject* LogFirstUse(PyObject* /*module*/, PyObject* name) {
  const Text text(name);
  if (!text) return nullptr;
  ringside_log_usage_once(text.view(), nullptr, 0);
  return None();
}

PyObject* Value(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t given) {
  if (!HasArguments("value", given, 2)) return nullptr;
  const Text name(arguments[0]);
  if (!name) return nullptr;
  const double number = PyFloat_AsDouble(arguments[1]);
  if (number == -1 && PyErr_Occurred() != nullptr) return nullptr;
  ringside_value(name.view(), number);
  return None();
}

template <bool kByProgram>
PyObject* SetRank(PyObject* /*module*/, PyObject* number) {
  int rank = 0;
  if (PyArg_Parse(number, "i", &rank) == 0) return nullptr;
  if (kByProgram || !program_has_set_rank) ringside_set_rank(rank);
  program_has_set_rank |= kByProgram;
  return None();
}

PyObject* SetOptimizerListener(PyObject* /*module*/, PyObject* address) {
  optimizer_listener = reinterpret_cast<void (*)(uint64_t)>(PyLong_AsVoidPtr(address));
  if (PyErr_Occurred() != nullptr) return nullptr;
  return None();
}

// An optimizer's hook. In Python and through ctypes it would cost a step of 4 ms 0.4%.
PyObject* NoteOptimizer(PyObject* /*module*/, PyObject* const* arguments, Py_ssize_t given) {
  if (!HasArguments("note_optimizer", given, 3)) return nullptr;
  if (optimizer_listener != nullptr) optimizer_listener(reinterpret_cast<uintptr_t>(arguments[0]));
  return None();
}

template <void (*kFunction)()>
PyObject* CallClient(PyObject* /*self*/, PyObject* /*arguments*/) {
  kFunction();
  return None();
}

PyObject* NewCapture(PyObject* /*module*/, PyObject* /*arguments*/) {
  return PyObject_CallNoArgs(capture_type);
}

std::array<PyMethodDef, 3> capture_methods = {{
    {"__enter__", CallClient<ringside_capture_begin>, METH_NOARGS, nullptr},
    {"__exit__", CallClient<ringside_capture_end>, METH_VARARGS, nullptr},
}};
std::array<PyType_Slot, 2> capture_slots = {{{Py_tp_methods, capture_methods.data()}}};
PyType_Spec capture_spec = {"ringside._native.Capture", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT,
                            capture_slots.data()};

constexpr int kWithKeywords = METH_FASTCALL | METH_KEYWORDS;

std::array<PyMethodDef, 18> functions = {{
    {"span", NewSpan, METH_O,
     "span($module, name, /)\n--\n\n"
     "Times a `with` block, or each call of the function that it decorates."},
    {"log_usage", AsMethod(LogUsage), kWithKeywords,
     "log_usage($module, name, /, **metadata)\n--\n\n"
     "Counts a use. Each name keeps a bounded number of distinct sets of metadata."},
    {"value", AsMethod(Value), METH_FASTCALL,
     "value($module, name, x, /)\n--\n\nAdds a number to the distribution of that name."},
    {"step", CallClient<ringside_step>, METH_NOARGS,
     "step($module, /)\n--\n\n"
     "Says that a step has ended. From the first call on, detected steps are ignored."},
    {"pause", CallClient<ringside_pause>, METH_NOARGS,
     "pause($module, /)\n--\n\nStops recording in the whole process, except for uses."},
    {"resume", CallClient<ringside_resume>, METH_NOARGS,
     "resume($module, /)\n--\n\nUndoes pause()."},
    {"capture", NewCapture, METH_NOARGS,
     "capture($module, /)\n--\n\nNothing is sampled out inside this `with` block."},
    {"set_rank", SetRank<true>, METH_O,
     "set_rank($module, rank, /)\n--\n\nSets this process's rank, whatever was detected."},
    {"set_detected_rank", SetRank<false>, METH_O, nullptr},
    {"announce_exit", CallClient<ringside_announce_exit>, METH_NOARGS, nullptr},
    {"log_first_use", LogFirstUse, METH_O, nullptr},
    {"watch_builtin", WatchBuiltin, METH_VARARGS, nullptr},
    {"record_graph", AsMethod(RecordGraph), kWithKeywords, nullptr},
    {"set_fact", AsMethod(SetFact), kWithKeywords, nullptr},
    {"follow_tasks", FollowTasks, METH_O, nullptr},
    {"set_optimizer_listener", SetOptimizerListener, METH_O, nullptr},
    {"note_optimizer", AsMethod(NoteOptimizer), METH_FASTCALL, nullptr},
}};

PyModuleDef definition = {PyModuleDef_HEAD_INIT, "ringside._native", nullptr, -1, functions.data()};

}  // namespace
}  // namespace ringside::python

PyMODINIT_FUNC PyInit__native() {
  using ringside::python::Reference;
  ringside::python::capture_type = PyType_FromSpec(&ringside::python::capture_spec);
  if (ringside::python::capture_type == nullptr) return nullptr;
  Reference module(PyModule_Create(&ringside::python::definition));
  return module && ringside::python::AddSpanType(module.get()) ? module.release() : nullptr;
}
