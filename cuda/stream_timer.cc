// There is no thread here: one could touch the events of a context that the program is destroying.
// Each span that ends looks at a few earlier ones instead.

#include "cuda/stream_timer.h"

#include <ringside/cuda.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cmath>
#include <cstdlib>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <tuple>
#include <vector>

#include "client/src/keep_errno.h"
#include "cuda/driver.h"
#include "cuda/report.h"

// With its events, it is used again and again in one context.
struct ringside_cuda_span {
  CUcontext context = nullptr;
  // Unlike the address, it is not that of a later context.
  unsigned long long context_id = 0;
  CUdevice device = 0;
  CUevent start = nullptr;
  CUevent end = nullptr;

  std::string name;
  CUstream stream = nullptr;
  int64_t queued_ns = 0;
};

namespace ringside::cuda {
namespace {

constexpr size_t kMostUnfinishedSpans = 8192;
constexpr size_t kLooksPerSpan = 2;

void DropStreamSpan(const char* reason, uint64_t count = 1) { CountDropped(reason, "span", count); }

// Makes a context current, and lets this thread make calls that would otherwise spoil a graph
// capture in progress on any thread.
class DriverScope {
 public:
  DriverScope(const Driver& driver, CUcontext context) : driver_(driver) {
    driver_.exchange_capture_mode(&mode_);
    CUcontext current = nullptr;
    driver_.get_current_context(&current);
    pushed_ = current != context && driver_.push_context(context) == CUDA_SUCCESS;
  }
  DriverScope(const DriverScope&) = delete;
  DriverScope& operator=(const DriverScope&) = delete;
  ~DriverScope() {
    CUcontext popped = nullptr;
    if (pushed_) driver_.pop_context(&popped);
    driver_.exchange_capture_mode(&mode_);
  }

 private:
  const Driver& driver_;
  CUstreamCaptureMode mode_ = CU_STREAM_CAPTURE_MODE_RELAXED;
  bool pushed_ = false;
};

class StreamTimer {
 public:
  using Span = std::unique_ptr<ringside_cuda_span>;

  explicit StreamTimer(const Driver& driver) : driver_(driver) {}

  Span Begin(std::string_view name, CUstream stream) {
    if (!MayRecordOn(stream)) return nullptr;
    Span span = TakeSpare(stream);
    if (span) {
      span->name = name;
      span->stream = stream;
      span->queued_ns =
          std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
      if (driver_.record_event(span->start, stream) == CUDA_SUCCESS) return span;
      Recycle(std::move(span));
    }
    DropStreamSpan(kFailed);
    return nullptr;
  }

  void End(Span span) {
    if (!HasItsContext(*span)) return DropStreamSpan(kFailed);
    if (!MayRecordOn(span->stream)) return Recycle(std::move(span));
    if (driver_.record_event(span->end, span->stream) != CUDA_SUCCESS) {
      DropStreamSpan(kFailed);
      return Recycle(std::move(span));
    }
    Collect(kLooksPerSpan);
    std::unique_lock lock(mutex_);
    if (unfinished_.size() < kMostUnfinishedSpans) return unfinished_.push_back(std::move(span));
    lock.unlock();
    DropStreamSpan("too many stream spans were waiting for their streams");
    Recycle(std::move(span));
  }

  // Looks at the oldest spans, and returns how many are left.
  size_t Collect(size_t looks) {
    std::unique_lock lock(mutex_);
    for (looks = std::min(looks, unfinished_.size()); looks > 0 && !unfinished_.empty(); --looks) {
      Span span = std::move(unfinished_.front());
      unfinished_.pop_front();
      lock.unlock();
      span = RecordIfFinished(std::move(span));
      lock.lock();
      // To the back, so that one slow stream holds up no other.
      if (span) unfinished_.push_back(std::move(span));
    }
    return unfinished_.size();
  }

  bool InForkedChild() const { return getpid() != pid_; }

 private:
  static constexpr char kFailed[] = "a stream span's stream or CUDA context was not usable";

  // An event that is recorded during a capture becomes part of the graph, and has no time.
  bool MayRecordOn(CUstream stream) const {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    const CUresult result = driver_.is_capturing(stream, &status);
    if (result == CUDA_SUCCESS && status == CU_STREAM_CAPTURE_STATUS_NONE) return true;
    DropStreamSpan(result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT
                       ? "a stream span was left out because its stream was being captured"
                       : kFailed);
    return false;
  }

  bool HasItsContext(const ringside_cuda_span& span) const {
    unsigned long long id = 0;
    return driver_.get_context_id(span.context, &id) == CUDA_SUCCESS && id == span.context_id;
  }

  Span TakeSpare(CUstream stream) {
    CUcontext context = nullptr;
    unsigned long long id = 0;
    if (driver_.get_stream_context(stream, &context) != CUDA_SUCCESS ||
        driver_.get_context_id(context, &id) != CUDA_SUCCESS) {
      return nullptr;
    }
    {
      const std::lock_guard lock(mutex_);
      if (std::vector<Span>& spares = spares_[id]; !spares.empty()) {
        Span span = std::move(spares.back());
        spares.pop_back();
        return span;
      }
    }
    auto span = std::make_unique<ringside_cuda_span>(ringside_cuda_span{context, id});
    const DriverScope scope(driver_, context);
    const bool made = driver_.get_context_device(&span->device) == CUDA_SUCCESS &&
                      driver_.create_event(&span->start, CU_EVENT_DEFAULT) == CUDA_SUCCESS &&
                      driver_.create_event(&span->end, CU_EVENT_DEFAULT) == CUDA_SUCCESS;
    return made ? std::move(span) : nullptr;
  }

  void Recycle(Span span) {
    const std::lock_guard lock(mutex_);
    spares_[span->context_id].push_back(std::move(span));
  }

  // Gives the span back if it has not finished.
  Span RecordIfFinished(Span span) {
    if (!HasItsContext(*span)) {
      DropStreamSpan(kFailed);
      return nullptr;
    }
    float elapsed_ms = 0;
    const DriverScope scope(driver_, span->context);
    const CUresult result = driver_.get_elapsed_ms(&elapsed_ms, span->start, span->end);
    if (result == CUDA_ERROR_NOT_READY) return span;
    if (result == CUDA_SUCCESS) {
      ringside_record_span(detail::Text(span->name), span->queued_ns,
                           span->queued_ns + std::llround(elapsed_ms * 1e6), span->device);
    } else {
      DropStreamSpan(kFailed);
    }
    Recycle(std::move(span));
    return nullptr;
  }

  const Driver driver_;
  const pid_t pid_ = getpid();
  std::mutex mutex_;
  std::deque<Span> unfinished_;
  // By the id of their context.
  std::map<unsigned long long, std::vector<Span>> spares_;
};

// Never destroyed, so that spans may end during exit.
std::atomic<StreamTimer*> made_stream_timer = nullptr;

// Calls `use` with the timer, if there is one. A forked child cannot use its parent's CUDA.
template <typename Use>
void WithStreamTimer(Use use) noexcept {
  const KeepErrno keep;
  try {
    if (StreamTimer* timer = made_stream_timer; timer != nullptr && !timer->InForkedChild()) {
      use(*timer);
    }
  } catch (const std::bad_alloc&) {
    DropStreamSpan("there was no memory for a stream span");
  }
}

void MakeStreamTimer() {
  const KeepErrno keep;
  const std::optional<Driver> driver = Driver::Find();
  if (!driver || !driver->initialised()) {
    return DropStreamSpan("a stream span began before CUDA had started, or with no driver");
  }
  std::unique_ptr<StreamTimer> timer;
  try {
    timer = std::make_unique<StreamTimer>(*driver);
  } catch (const std::bad_alloc&) {
    return DropStreamSpan("there was no memory for a stream span");
  }
  StreamTimer* none = nullptr;
  if (!made_stream_timer.compare_exchange_strong(none, timer.get())) return;
  std::ignore = timer.release();
  // Registered after CUDA's own handlers, it runs before them.
  std::atexit([] {
    WithStreamTimer([](StreamTimer& made) {
      DropStreamSpan("stream spans had not finished at exit", made.Collect(SIZE_MAX));
    });
  });
}

}  // namespace

void FlushStreamSpans() noexcept {
  WithStreamTimer([](StreamTimer& timer) { timer.Collect(SIZE_MAX); });
}

}  // namespace ringside::cuda

ringside_cuda_span* ringside_cuda_span_begin(ringside_text name, CUstream stream) {
  namespace cuda = ringside::cuda;
  if (ringside_enabled() == 0 || ringside_paused(RINGSIDE_ORIGIN_USER) != 0) return nullptr;
  if (cuda::made_stream_timer == nullptr) cuda::MakeStreamTimer();
  ringside_cuda_span* span = nullptr;
  cuda::WithStreamTimer([&](cuda::StreamTimer& timer) {
    span = timer.Begin({name.data, name.size}, stream).release();
  });
  return span;
}

void ringside_cuda_span_end(ringside_cuda_span* span) {
  namespace cuda = ringside::cuda;
  if (span == nullptr) return;
  cuda::StreamTimer::Span owned(span);
  cuda::WithStreamTimer([&](cuda::StreamTimer& timer) { timer.End(std::move(owned)); });
}
