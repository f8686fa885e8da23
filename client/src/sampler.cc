#include "client/src/sampler.h"

#include <algorithm>

#include "client/src/writer.h"

namespace ringside::client {
namespace {

constexpr uint32_t kAllOrigins = (1 << (RINGSIDE_ORIGIN_CUDA + 1)) - 1;
constexpr uint32_t kCostlyOrigins = 1 << RINGSIDE_ORIGIN_OPERATOR | 1 << RINGSIDE_ORIGIN_CUDA;
constexpr double kWindowNs = 1e8;
// Steps have stopped when none comes for this many of the last one's length, and for 2 s.
constexpr uint64_t kOverdueSteps = 5;
constexpr uint64_t kOverdueWindows = 20;

bool Has(uint32_t origins, ringside_origin origin) { return (origins >> origin & 1) != 0; }

template <typename Action>
void ForEachListener(const Action& action) {
  for (Hooks::Listener& listener : Global().hooks.listeners) {
    if (listener.ready.load(std::memory_order_acquire)) action(listener);
  }
}

void RecordStep(uint64_t start_ticks, uint64_t end_ticks, uint64_t number, uint8_t flags) {
  if (Skips(layout::Origin::kUser)) return;
  const Name* name =
      Global().names.FindOrAdd({layout::NameKind::kStep, layout::Origin::kUser, "step"}, true);
  uint32_t id = name != nullptr ? name->id : 0;
  const uint64_t duration = end_ticks - start_ticks;
  if (Writer writer; writer && writer.Count(id, duration, duration, 0)) {
    writer->Emit(layout::StepRecord{
        {id, 0, flags, layout::EventType::kStep}, start_ticks, duration, number});
  }
}

// Once for each kind of row, however many hooks fill it.
void CountSkipped(std::string_view reason) {
  std::array<std::string_view, std::tuple_size_v<decltype(Hooks::listeners)>> kinds;
  auto* end = kinds.begin();
  ForEachListener([&](const Hooks::Listener& listener) {
    const ringside_listener& hook = listener.callbacks;
    if (hook.affects == nullptr || !Has(kCostlyOrigins, hook.origin)) return;
    if (std::find(kinds.begin(), end, hook.affects) != end) return;
    *end++ = hook.affects;
    CountLoss(RINGSIDE_SAMPLED_OUT, reason, hook.affects);
  });
}

Sampler* CurrentSampler() {
  Life* life = CurrentLife();
  return life != nullptr ? &life->sampler : nullptr;
}

void UpdateSampler() {
  if (Sampler* sampler = CurrentSampler()) sampler->Update();
}

void SetPaused(bool paused) {
  if (paused) {
    __atomic_fetch_or(&ringside_detail_off_v1, kPausedByProgram, __ATOMIC_RELAXED);
  } else {
    __atomic_fetch_and(&ringside_detail_off_v1, ~kPausedByProgram, __ATOMIC_RELAXED);
  }
  if (Region* region = CurrentRegion()) region->Header().paused = paused ? 1 : 0;
  UpdateSampler();
}

}  // namespace

bool Sampler::Forced() const {
  return captures_.load(std::memory_order_relaxed) > 0 || lifted_.load(std::memory_order_relaxed);
}

uint32_t Sampler::Recording() const {
  if (RINGSIDE_DETAIL_OFF() != 0) return 0;
  uint32_t origins = kAllOrigins;
  if (const Region* region = CurrentRegion()) {
    origins &= ~region->Control().paused_origins.load(std::memory_order_relaxed);
  }
  if (sampled_out_.load(std::memory_order_relaxed) && !Forced()) origins &= ~kCostlyOrigins;
  return origins;
}

void Sampler::RestartFirstStep() {
  if (steps_ == 0 && Attach() != nullptr) last_step_ticks_ = Global().clock.Ticks();
}

void Sampler::TakeOverSteps() {
  MarkUnusual();
  // A program that marks its steps does so after the optimizer, which has just ended the first.
  if (steps_ != 1) EndStep();
}

void Sampler::EndStep() {
  Region* region = Attach();
  if (region == nullptr) {
    CountShortage(layout::Shortage::kNoRoom);
    Request(kStepEnded);
    return;
  }
  const uint64_t end_ticks = Global().clock.Ticks();
  const uint64_t last_ticks = last_step_ticks_.exchange(end_ticks);
  const uint64_t start_ticks =
      std::min(end_ticks, last_ticks != 0 ? last_ticks : region->StartTicks());
  const uint64_t number = ++steps_;
  region->Header().last_step_ticks = end_ticks;
  ++region->Header().steps;

  const uint32_t whole = Recording() & ~interrupted_.exchange(0);
  // The first has no earlier step to begin at, and holds the program's start.
  const bool unusual = unusual_.exchange(false) || number == 1;
  RecordStep(start_ticks, end_ticks, number,
             ((whole & kCostlyOrigins) == kCostlyOrigins ? layout::kSampled : 0) |
                 (unusual ? layout::kUnusual : 0));
  ForEachListener([&](const Hooks::Listener& listener) {
    const ringside_listener& hook = listener.callbacks;
    if (hook.on_step == nullptr) return;
    hook.on_step(hook.context, start_ticks, end_ticks, Has(whole, hook.origin) ? 1 : 0,
                 unusual ? 1 : 0);
  });
  Request(kStepEnded);
}

void Sampler::Poll() {
  if (Global().clock.Ticks() < due_ticks_.load(std::memory_order_relaxed) &&
      Recording() == told_.load(std::memory_order_relaxed)) {
    return;
  }
  Request(kUpdate);
  if (Region* region = CurrentRegion()) LookForDaemon(*region);
}

void Sampler::BeginCapture() {
  ++captures_;
  Update();
}

void Sampler::EndCapture() {
  // An end with no beginning must not cancel a later capture.
  int32_t open = captures_;
  while (open > 0 && !captures_.compare_exchange_weak(open, open - 1)) {
  }
  Update();
}

void Sampler::Request(uint32_t request) {
  if ((requests_.fetch_or(request | kServing) & kServing) != 0) return;
  uint32_t served = kServing;
  do {
    Serve((requests_.exchange(kServing) & kStepEnded) != 0);
    served = kServing;
  } while (!requests_.compare_exchange_strong(served, 0));
}

void Sampler::Serve(bool step_ended) {
  Clock& clock = Global().clock;
  const uint64_t now = clock.Ticks();
  if (window_ticks_ == 0) {
    window_ticks_ = static_cast<uint64_t>(kWindowNs / clock.NsPerTick());
    stretch_start_ticks_ = served_step_ticks_ = now;
    budget_.Start(ParseBudget(Environment("RINGSIDE_BUDGET")), now ^ LaunchId());
    sampled_out_ = !budget_.Pick();
  }
  const Region* region = CurrentRegion();
  lifted_ = region != nullptr && now < region->Control().budget_lifted_until_ticks;

  if (step_ended) {
    steps_overdue_ticks_ =
        now + std::max(kOverdueSteps * (now - served_step_ticks_), kOverdueWindows * window_ticks_);
    served_step_ticks_ = now;
    EndStretch(now, true);
  } else if (now >= std::max(steps_overdue_ticks_, stretch_start_ticks_ + window_ticks_)) {
    EndStretch(now, false);
  }
  stretch_forced_ = stretch_forced_ || Forced();
  const uint64_t window_end = stretch_start_ticks_ + window_ticks_;
  due_ticks_ = now < window_end ? window_end : now + window_ticks_;

  const uint32_t recording = Recording();
  told_ = recording;
  interrupted_ |= ~recording;
  const bool lift_began = Forced() && !told_forced_;
  told_forced_ = Forced();
  ForEachListener([&](Hooks::Listener& listener) {
    const ringside_listener& hook = listener.callbacks;
    const bool on = Has(recording, hook.origin);
    if (listener.told_recording != on) {
      listener.told_recording = on;
      if (hook.on_change != nullptr) hook.on_change(hook.context, on ? 1 : 0);
    }
    if (lift_began && hook.on_lift != nullptr) hook.on_lift(hook.context);
  });
}

void Sampler::EndStretch(uint64_t now_ticks, bool is_step) {
  const uint64_t ticks = now_ticks - std::min(stretch_start_ticks_, now_ticks);
  const auto charged_ns = static_cast<double>(charged_ns_.exchange(0));
  const bool skipped = sampled_out_ && !(stretch_forced_ && Forced());
  if (!stretch_forced_) {
    budget_.Book(static_cast<double>(ticks) * kWindowNs / static_cast<double>(window_ticks_),
                 charged_ns, !skipped);
  }
  if (Region* region = CurrentRegion()) {
    (skipped ? region->Header().unsampled_ticks : region->Header().sampled_ticks) += ticks;
  }
  if (skipped) {
    CountSkipped(is_step ? "to keep to the budget, steps ran with operators and GPU work unrecorded"
                         : "to keep to the budget, windows of time ran with operators and GPU work "
                           "unrecorded");
  }
  sampled_out_ = !budget_.Pick();
  stretch_start_ticks_ = now_ticks;
  stretch_forced_ = false;
}

extern "C" {

RINGSIDE_API void ringside_step() {
  const bool takes_over = !Global().hooks.steps_are_manual.exchange(true);
  if (Sampler* sampler = CurrentSampler())
    takes_over ? sampler->TakeOverSteps() : sampler->EndStep();
}

RINGSIDE_API int ringside_auto_step() {
  if (Global().hooks.steps_are_manual) return 0;
  if (Sampler* sampler = CurrentSampler()) sampler->EndStep();
  return 1;
}

RINGSIDE_API void ringside_restart_first_step() {
  if (Sampler* sampler = CurrentSampler()) sampler->RestartFirstStep();
}

RINGSIDE_API void ringside_mark_step_unusual() {
  if (Sampler* sampler = CurrentSampler()) sampler->MarkUnusual();
}

RINGSIDE_API void ringside_pause() { SetPaused(true); }

RINGSIDE_API void ringside_resume() { SetPaused(false); }

RINGSIDE_API void ringside_capture_begin() {
  if (Sampler* sampler = CurrentSampler()) sampler->BeginCapture();
}

RINGSIDE_API void ringside_capture_end() {
  if (Sampler* sampler = CurrentSampler()) sampler->EndCapture();
}

RINGSIDE_API int ringside_recording(ringside_origin origin) {
  const Sampler* sampler = CurrentSampler();
  return sampler != nullptr && Has(sampler->Recording(), origin) ? 1 : 0;
}

RINGSIDE_API int ringside_paused(ringside_origin origin) {
  return !Enabled() || Paused(static_cast<layout::Origin>(origin)) ? 1 : 0;
}

RINGSIDE_API double ringside_budget() {
  const Sampler* sampler = CurrentSampler();
  return sampler != nullptr ? sampler->Share() : 0;
}

RINGSIDE_API void ringside_charge(uint64_t cost_ns) {
  if (Sampler* sampler = CurrentSampler()) sampler->Charge(cost_ns);
}

RINGSIDE_API void ringside_poll() {
  if (Sampler* sampler = CurrentSampler()) sampler->Poll();
}

RINGSIDE_API int ringside_listen(const ringside_listener* listener) {
  Hooks& hooks = Global().hooks;
  const uint32_t index = hooks.listener_count++;
  if (index >= hooks.listeners.size()) return -1;
  // Starts the sampler, so that the answer holds for a budget of 0 too.
  UpdateSampler();
  const int recording = ringside_recording(listener->origin);
  hooks.listeners[index].callbacks = *listener;
  hooks.listeners[index].told_recording = recording != 0;
  // Pairs with the acquire in ForEachListener.
  hooks.listeners[index].ready.store(true, std::memory_order_release);
  return recording;
}

}  // extern "C"

}  // namespace ringside::client
