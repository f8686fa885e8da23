#include "client/python/span.h"

#include <pthread.h>

#include <array>

namespace ringside::python {
namespace {

// The spans of one asyncio task, while any of them is open. The GIL guards all that is here.
struct TaskSpans {
  // A key of `spans_of_task`, which keeps it alive.
  PyObject* task;
  size_t open_count;
  // The self time of those that have ended. What it gains during a span is that span's children's.
  uint64_t self_ticks;
};

// One entry into a `with` block. An object may be in several at once, on any threads and tasks.
struct OpenBlock {
  ringside_span span;
  OpenBlock* earlier;
  pthread_t thread;
  // Null outside a task, and then the rest is unset.
  TaskSpans* task;
  bool can_suspend;
  uint64_t start_ticks;
  uint64_t task_self_ticks;
};

struct SpanObject {
  PyObject base;
  PyObject* name;
  ringside_id id;
  OpenBlock* latest;
};

PyTypeObject* span_type = nullptr;
PyObject* get_running_loop = nullptr;
PyObject* current_task = nullptr;
// From tasks to the addresses of their TaskSpans.
PyObject* spans_of_task = nullptr;

// Null outside a task, and also where memory lacks: the span is then as any other.
TaskSpans* FindTaskSpans(bool creates) {
  if (get_running_loop == nullptr) return nullptr;
  const Reference loop(PyObject_CallNoArgs(get_running_loop));
  if (loop.get() == Py_None) return nullptr;
  const Reference task(loop ? PyObject_CallNoArgs(current_task) : nullptr);
  if (task && task.get() != Py_None) {
    if (PyObject* known = PyDict_GetItem(spans_of_task, task.get())) {
      return static_cast<TaskSpans*>(PyLong_AsVoidPtr(known));
    }
    auto* spans = creates ? static_cast<TaskSpans*>(PyMem_Malloc(sizeof(TaskSpans))) : nullptr;
    const Reference address(spans != nullptr ? PyLong_FromVoidPtr(spans) : nullptr);
    if (address && PyDict_SetItem(spans_of_task, task.get(), address.get()) == 0) {
      *spans = {task.get()};
      return spans;
    }
    PyMem_Free(spans);
  }
  PyErr_Clear();
  return nullptr;
}

bool CallerCanSuspend() {
  // CO_GENERATOR, CO_COROUTINE and CO_ASYNC_GENERATOR. A generator may be a context manager.
  constexpr long kSuspendingFlags = 0x20 | 0x80 | 0x200;
  PyFrameObject* frame = PyEval_GetFrame();
  if (frame == nullptr) return false;
  const Reference code(reinterpret_cast<PyObject*>(PyFrame_GetCode(frame)));
  const Reference flags(PyObject_GetAttrString(code.get(), "co_flags"));
  if (flags) return (PyLong_AsLong(flags.get()) & kSuspendingFlags) != 0;
  PyErr_Clear();
  return true;
}

// While a span waits, other tasks run on its thread, so it stays off the thread's stack.
void BeginInTask(OpenBlock& block, ringside_id id) {
  ++block.task->open_count;
  block.can_suspend = CallerCanSuspend();
  block.task_self_ticks = block.task->self_ticks;
  (block.can_suspend ? ringside_span_begin_detached : ringside_span_begin_id)(&block.span, id);
  block.start_ticks = ringside_ticks();
}

void EndInTask(OpenBlock& block) {
  TaskSpans& task = *block.task;
  const uint64_t children_ticks = task.self_ticks - block.task_self_ticks;
  const uint64_t ticks = ringside_ticks() - block.start_ticks;
  if (ticks > children_ticks) task.self_ticks += ticks - children_ticks;
  if (block.can_suspend) {
    ringside_span_end_detached(&block.span, children_ticks);
  } else {
    ringside_span_end(&block.span);
  }
  if (--task.open_count > 0) return;
  PyDict_DelItem(spans_of_task, task.task);
  PyMem_Free(&task);
}

void End(OpenBlock*& link) {
  OpenBlock* block = link;
  link = block->earlier;
  if (block->task == nullptr) {
    ringside_span_end(&block->span);
  } else {
    EndInTask(*block);
  }
  PyMem_Free(block);
}

PyObject* Enter(PyObject* object, PyObject* /*arguments*/) {
  auto* self = reinterpret_cast<SpanObject*>(object);
  auto* block = static_cast<OpenBlock*>(PyMem_Malloc(sizeof(OpenBlock)));
  if (block == nullptr) return PyErr_NoMemory();
  block->thread = pthread_self();
  block->task = FindTaskSpans(/*creates=*/true);
  if (block->task == nullptr) {
    ringside_span_begin_id(&block->span, self->id);
  } else {
    BeginInTask(*block, self->id);
  }
  block->earlier = self->latest;
  self->latest = block;
  return None();
}

// Ends the latest block of this thread and task, or else the earliest of all.
PyObject* Exit(PyObject* object, PyObject* const* /*arguments*/, Py_ssize_t /*count*/) {
  auto* self = reinterpret_cast<SpanObject*>(object);
  const bool has_several = self->latest != nullptr && self->latest->earlier != nullptr;
  const TaskSpans* task = has_several ? FindTaskSpans(/*creates=*/false) : nullptr;
  OpenBlock** link = &self->latest;
  if (*link == nullptr) return None();
  while ((*link)->earlier != nullptr &&
         ((*link)->task != task || pthread_equal((*link)->thread, pthread_self()) == 0)) {
    link = &(*link)->earlier;
  }
  End(*link);
  return None();
}

PyObject* Decorate(PyObject* object, PyObject* arguments, PyObject* /*keywords*/) {
  PyObject* function = nullptr;
  if (PyArg_UnpackTuple(arguments, "span", 1, 1, &function) == 0) return nullptr;
  const Reference module(PyImport_ImportModule("ringside._decorate"));
  if (!module) return nullptr;
  return PyObject_CallMethod(module.get(), "decorate", "OO",
                             reinterpret_cast<SpanObject*>(object)->name, function);
}

void Deallocate(PyObject* object) {
  auto* self = reinterpret_cast<SpanObject*>(object);
  while (self->latest != nullptr) End(self->latest);
  Py_DECREF(self->name);
  PyObject_Free(object);
  Py_DECREF(reinterpret_cast<PyObject*>(span_type));
}

std::array<PyMethodDef, 3> span_methods = {{
    {"__enter__", Enter, METH_NOARGS, nullptr},
    {"__exit__", AsMethod(Exit), METH_FASTCALL, nullptr},
}};
std::array<PyType_Slot, 4> span_slots = {{
    {Py_tp_methods, span_methods.data()},
    {Py_tp_call, reinterpret_cast<void*>(Decorate)},
    {Py_tp_dealloc, reinterpret_cast<void*>(Deallocate)},
}};
PyType_Spec span_spec = {"ringside._native.Span", sizeof(SpanObject), 0,
                         Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE,
                         span_slots.data()};

}  // namespace

bool AddSpanType(PyObject* module) {
  PyObject* type = PyType_FromSpec(&span_spec);
  span_type = reinterpret_cast<PyTypeObject*>(type);
  return PyModule_AddObjectRef(module, "Span", type) == 0;
}

PyObject* NewSpan(PyObject* /*module*/, PyObject* name) {
  const Text text(name);
  SpanObject* self = text ? PyObject_New(SpanObject, span_type) : nullptr;
  if (self == nullptr) return nullptr;
  Py_INCREF(name);
  self->name = name;
  self->id = ringside_intern(RINGSIDE_KIND_SPAN, RINGSIDE_ORIGIN_USER, text.view(), nullptr, 0);
  self->latest = nullptr;
  return &self->base;
}

PyObject* FollowTasks(PyObject* /*module*/, PyObject* asyncio) {
  if (spans_of_task == nullptr && (spans_of_task = PyDict_New()) == nullptr) return nullptr;
  if ((current_task = PyObject_GetAttrString(asyncio, "current_task")) == nullptr ||
      (get_running_loop = PyObject_GetAttrString(asyncio, "_get_running_loop")) == nullptr) {
    return nullptr;
  }
  return None();
}

}  // namespace ringside::python
