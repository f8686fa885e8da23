#include "cuda/collector.h"

#include <pthread.h>
#include <ringside/hooks.h>

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>

#include "cuda/buffer_pool.h"
#include "cuda/device_watch.h"
#include "cuda/record_decoder.h"
#include "cuda/report.h"
#include "cuda/tenancy.h"

namespace ringside::cuda {
namespace {

using namespace std::chrono_literals;

// As long as the sampler's time windows.
constexpr auto kRoundPeriod = 100ms;
constexpr uint64_t kRoundsPerThrottleCheck = 20;
// The program's exit waits no longer for a CUPTI that hangs.
constexpr auto kExitPatience = 10s;

// In the order of Tenancy::State. The daemon takes a value for how long ago the state began.
constexpr std::array kStateNames = {"gpu.recorded", "gpu.sampled_out", "gpu.yielded", "gpu.paused"};

class Collector {
 public:
  explicit Collector(const Driver& driver)
      : driver_(driver),
        cupti_(Cupti::Load(driver.version)),
        tenancy_(cupti_, pool_, {.wake = [this] { Wake(); }, .drain = [this] { Drain(); }}),
        decoder_(cupti_),
        devices_(driver_) {}

  void Start(bool in_injection) {
    SetFact("cuda.cupti.version", cupti_.version);
    tenancy_.MoveIn(in_injection);
    try {
      StartThread();
    } catch (const std::system_error& error) {
      tenancy_.Want(false);
      throw StayOff(std::string("the collector could not start its thread: ") + error.what());
    }
    SetStatusOn();
  }

  void Flush() {
    if (tenancy_.InForkedChild()) return;
    tenancy_.Flush(false);
    // With all buffers back, no launch is left to wait for.
    Deliver(pool_.lent() == 0);
  }

  // The thread makes the last flush, in case this one was interrupted inside CUPTI.
  void Stop() {
    if (tenancy_.InForkedChild()) return;
    std::unique_lock lock(mutex_);
    stopping_ = true;
    changed_.notify_all();
    changed_.wait_for(lock, kExitPatience, [this] { return stopped_; });
  }

 private:
  void StartThread() {
    const ringside_listener listener = {
        .origin = RINGSIDE_ORIGIN_CUDA,
        .on_change = [](void* self, int) { static_cast<Collector*>(self)->FollowSampler(); },
        .context = this};
    ringside_listen(&listener);
    FollowSampler();
    // From the thread that starts CUDA, so that the daemon has it before any span with a launch.
    ReportStates();

    // The program's signals are for the program's threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const std::shared_ptr<void> restore(
        nullptr, [&](void*) { pthread_sigmask(SIG_SETMASK, &before, nullptr); });
    std::thread([this] { Run(); }).detach();
  }

  void FollowSampler() {
    const uint64_t start_ticks = ringside_ticks();
    tenancy_.Want(!abandoned_ && ringside_recording(RINGSIDE_ORIGIN_CUDA) != 0);
    ringside_charge(static_cast<uint64_t>(static_cast<double>(ringside_ticks() - start_ticks) *
                                          ringside_ns_per_tick()));
  }

  void Wake() {
    const std::lock_guard lock(mutex_);
    backlog_ = true;
    changed_.notify_all();
  }

  // Returns false when the program exits.
  bool DrainUntilNextRound() {
    const auto deadline = std::chrono::steady_clock::now() + kRoundPeriod;
    std::unique_lock lock(mutex_);
    while (changed_.wait_until(lock, deadline, [this] { return stopping_ || backlog_; })) {
      if (stopping_) return false;
      backlog_ = false;
      lock.unlock();
      Drain();
      lock.lock();
      if (std::chrono::steady_clock::now() >= deadline) break;
    }
    return true;
  }

  void Run() noexcept {
    pthread_setname_np(pthread_self(), "ringside-cuda");
    try {
      for (uint64_t round = 1; DrainUntilNextRound(); ++round) Round(round);
      tenancy_.Flush(true);
      Deliver(true);
    } catch (const std::bad_alloc&) {
      abandoned_ = true;
      tenancy_.Want(false);
      SetStatusOff("the collector ran out of memory");
    }
    const std::lock_guard lock(mutex_);
    stopped_ = true;
    changed_.notify_all();
  }

  void Round(uint64_t round) {
    ringside_poll();
    tenancy_.Watch();
    tenancy_.Flush(false);
    Deliver(false);
    if (tenancy_.HeldByStranger() != told_of_stranger_) {
      told_of_stranger_ = !told_of_stranger_;
      told_of_stranger_ ? SetStatusOff("another profiler took CUPTI without notice")
                        : SetStatusOn();
    }
    if (round % kRoundsPerThrottleCheck == 0) {
      const std::lock_guard lock(decode_mutex_);
      devices_.CheckThrottling();
    }
  }

  // The client would leave these out during a pause, so they wait for its end.
  void ReportStates() {
    const std::lock_guard lock(decode_mutex_);
    if (ringside_paused(RINGSIDE_ORIGIN_CUDA) != 0) {
      ringside_intern(RINGSIDE_KIND_VALUE, RINGSIDE_ORIGIN_CUDA, ringside_str(kStateNames[0]), {},
                      0);
      return;
    }
    for (const auto [state, ticks] : tenancy_.TakeChanges()) {
      const ringside_id name =
          ringside_intern(RINGSIDE_KIND_VALUE, RINGSIDE_ORIGIN_CUDA,
                          ringside_str(kStateNames[static_cast<size_t>(state)]), nullptr, 0);
      ringside_value_id(name,
                        static_cast<double>(ringside_ticks() - ticks) * ringside_ns_per_tick());
    }
  }

  void Drain() {
    const std::lock_guard lock(decode_mutex_);
    while (const auto filled = pool_.TakeFilled()) {
      decoder_.Decode(*filled);
      pool_.Recycle(filled->data());
      devices_.Note(decoder_.TakeActiveDevices());
    }
  }

  void Deliver(bool last_time) {
    ReportStates();
    Drain();
    const std::lock_guard lock(decode_mutex_);
    decoder_.RetryWaiting(last_time);
    if (decoder_.LacksLaunches()) tenancy_.RecordAllCalls();
    CountDropped("CUPTI dropped records", "kernel", tenancy_.TakeDroppedByCupti());
    CountDropped("GPU work came faster than the collector could read it", "kernel",
                 tenancy_.TakeDroppedByUs());
  }

  const Driver driver_;
  const Cupti cupti_;
  BufferPool pool_;
  Tenancy tenancy_;
  std::atomic<bool> abandoned_ = false;
  bool told_of_stranger_ = false;

  // Before the locks of the client and of tenancy_.
  std::mutex decode_mutex_;
  RecordDecoder decoder_;
  DeviceWatch devices_;

  // After all others.
  std::mutex mutex_;
  std::condition_variable changed_;
  bool backlog_ = false;
  bool stopping_ = false;
  bool stopped_ = false;
};

// Never destroyed: CUPTI may call back at any time.
Collector* made_collector = nullptr;
std::atomic<Collector*> running_collector = nullptr;

}  // namespace

void StartCollector(bool in_injection) noexcept {
  static std::atomic_flag started;
  if (ringside_enabled() == 0 || started.test_and_set()) return;
  try {
    const std::optional<Driver> driver = Driver::Find();
    if (!driver) throw StayOff("the NVIDIA driver is older than CUDA 12");
    DescribeDriver(*driver);
    // The driver loads us before it looks for devices.
    if (const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
        visible != nullptr && (*visible == '\0' || *visible == '-')) {
      throw StayOff("CUDA_VISIBLE_DEVICES leaves the process no GPU");
    }
    made_collector = new Collector(*driver);
    made_collector->Start(in_injection);
    running_collector = made_collector;
    std::atexit([] { running_collector.load()->Stop(); });
  } catch (const std::exception& error) {
    SetStatusOff(error.what());
  }
}

void FlushCollector() noexcept {
  try {
    if (Collector* collector = running_collector) collector->Flush();
  } catch (const std::bad_alloc&) {
    CountDropped("the collector ran out of memory", "kernel", 1);
  }
}

}  // namespace ringside::cuda
