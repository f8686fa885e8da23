// NVTX ranges as spans. It needs neither a GPU nor CUPTI, and takes no lock, so forks are safe.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <ringside/hooks.h>
#include <utf8/unchecked.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <cstring>
#include <cwchar>
#include <iterator>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "client/src/keep_errno.h"

namespace ringside::cuda {
namespace {

constexpr size_t kMostDomains = 256;
constexpr size_t kDeepestRanges = 1 << 16;
constexpr size_t kMostStartedRanges = 1 << 14;

void RefuseRange(const char* reason) {
  ringside_count_loss(RINGSIDE_REFUSED, ringside_str(reason), ringside_str("span"), 1);
}

// Makes a function into a callback that throws nothing and leaves errno alone.
template <auto Function>
struct Guarded;

template <typename Result, typename... Arguments, Result (*Function)(Arguments...)>
struct Guarded<Function> {
  static Result Call(Arguments... arguments) noexcept {
    const KeepErrno keep;
    try {
      return Function(arguments...);
    } catch (const std::bad_alloc&) {
      RefuseRange("there was no memory for an NVTX range");
      return Result();
    }
  }
};

// ---- Names ----

// A domain's handle is its place here, counting from 1. Domains are never freed.
std::array<std::atomic<const char*>, kMostDomains> domain_names;

size_t PlaceOf(nvtxDomainHandle_t domain) {
  const auto place = reinterpret_cast<uintptr_t>(domain);
  return place <= kMostDomains ? place : 0;
}

std::string_view TextOf(const char* text) { return text != nullptr ? text : ""; }

std::string TextOf(const wchar_t* text) {
  std::string bytes;
  if (text == nullptr) return bytes;
  utf8::unchecked::utf32to8(text, text + std::wcslen(text), std::back_inserter(bytes));
  return bytes;
}

// Past the limit, it is the default domain.
template <typename Char>
nvtxDomainHandle_t CreateDomain(const Char* text) {
  char* name = strdup(std::string(TextOf(text)).c_str());
  for (size_t index = 0; name != nullptr && index < kMostDomains; ++index) {
    const char* known = nullptr;
    const bool placed = domain_names[index].compare_exchange_strong(known, name);
    if (!placed && std::strcmp(known, name) != 0) continue;
    if (!placed) std::free(name);
    return reinterpret_cast<nvtxDomainHandle_t>(index + 1);
  }
  std::free(name);
  return nullptr;
}

ringside_id InternRange(nvtxDomainHandle_t domain, std::string_view message) {
  if (message.empty()) message = "(unnamed range)";
  const size_t place = PlaceOf(domain);
  std::string qualified;
  if (const char* prefix = place != 0 ? domain_names[place - 1].load() : nullptr) {
    message = qualified.append(prefix).append(":").append(message);
  }
  return ringside_intern(RINGSIDE_KIND_SPAN, RINGSIDE_ORIGIN_NVTX, detail::Text(message), {}, 0);
}

// The handle is the span's name.
template <typename Char>
nvtxStringHandle_t RegisterString(nvtxDomainHandle_t domain, const Char* text) {
  return reinterpret_cast<nvtxStringHandle_t>(uintptr_t{InternRange(domain, TextOf(text))});
}

template <typename Char>
ringside_id NameOf(nvtxDomainHandle_t domain, const Char* text) {
  return InternRange(domain, TextOf(text));
}

ringside_id NameOf(nvtxDomainHandle_t domain, const nvtxEventAttributes_t* attributes) {
  const int32_t type = attributes != nullptr ? attributes->messageType : NVTX_MESSAGE_UNKNOWN;
  if (type == NVTX_MESSAGE_TYPE_ASCII) return NameOf(domain, attributes->message.ascii);
  if (type == NVTX_MESSAGE_TYPE_UNICODE) return NameOf(domain, attributes->message.unicode);
  if (type == NVTX_MESSAGE_TYPE_REGISTERED && attributes->message.registered != nullptr) {
    return reinterpret_cast<uintptr_t>(attributes->message.registered);
  }
  return InternRange(domain, "");
}

// ---- Push and pop ----

struct RangeStack {
  std::vector<ringside_span> spans;
  size_t refused = 0;
};

// By domain. A thread_local object would be gone before the program's own destructors run.
thread_local std::vector<RangeStack>* range_stacks = nullptr;
pthread_key_t range_stacks_key;

[[gnu::constructor]] void MakeRangeStacksKey() {
  pthread_key_create(&range_stacks_key, [](void*) { delete std::exchange(range_stacks, nullptr); });
}

RangeStack& StackOf(nvtxDomainHandle_t domain) {
  if (range_stacks == nullptr) {
    range_stacks = new std::vector<RangeStack>;
    pthread_setspecific(range_stacks_key, range_stacks);
  }
  const size_t place = PlaceOf(domain);
  if (place >= range_stacks->size()) range_stacks->resize(place + 1);
  return (*range_stacks)[place];
}

// Both return the range's depth, counting from 0.
template <typename Message>
int PushIn(nvtxDomainHandle_t domain, const Message* message) {
  RangeStack& stack = StackOf(domain);
  if (stack.spans.size() == kDeepestRanges) {
    RefuseRange("NVTX ranges were nested more than 65,536 deep");
    ++stack.refused;
  } else {
    const ringside_id name = NameOf(domain, message);
    ringside_span_begin_id(&stack.spans.emplace_back(), name);
  }
  return static_cast<int>(stack.spans.size() + stack.refused - 1);
}

int PopIn(nvtxDomainHandle_t domain) {
  RangeStack& stack = StackOf(domain);
  if (stack.spans.empty()) return -1;
  if (stack.refused > 0) {
    --stack.refused;
  } else {
    ringside_span_end(&stack.spans.back());
    stack.spans.pop_back();
  }
  return static_cast<int>(stack.spans.size() + stack.refused);
}

// ---- Start and end ----

// An id names its slot and is never used again, so that a wrong one ends nothing.
struct StartedRange {
  static constexpr uint64_t kFree = 0;
  static constexpr uint64_t kInUse = UINT64_MAX;

  std::atomic<uint64_t> id;
  ringside_span span;
};

std::array<StartedRange, kMostStartedRanges> started_ranges;
std::atomic<uint64_t> last_range_id;

template <typename Message>
nvtxRangeId_t StartIn(nvtxDomainHandle_t domain, const Message* message) {
  const ringside_id name = NameOf(domain, message);
  for (size_t tries = 0; tries < kMostStartedRanges; ++tries) {
    const uint64_t id = ++last_range_id;
    StartedRange& range = started_ranges[id % kMostStartedRanges];
    uint64_t state = StartedRange::kFree;
    if (!range.id.compare_exchange_strong(state, StartedRange::kInUse)) continue;
    ringside_span_begin_detached(&range.span, name);
    range.id = id;
    return id;
  }
  RefuseRange("more than 16,384 started NVTX ranges were open");
  return 0;
}

void EndIn(nvtxDomainHandle_t /*domain*/, nvtxRangeId_t id) {
  StartedRange& range = started_ranges[id % kMostStartedRanges];
  if (id == StartedRange::kFree || id == StartedRange::kInUse ||
      !range.id.compare_exchange_strong(id, StartedRange::kInUse)) {
    return;
  }
  ringside_span_end(&range.span);
  range.id = StartedRange::kFree;
}

// ---- Injection ----

template <auto Function, typename... Arguments>
auto InDefaultDomain(Arguments... arguments) {
  return Function(nullptr, arguments...);
}

class CallbackTable {
 public:
  CallbackTable(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    if (callbacks.GetModuleFunctionTable(module, &slots_, &last_id_) == 0) slots_ = nullptr;
  }

  template <auto Function>
  void Set(unsigned id) const {
    if (slots_ == nullptr || id > last_id_ || slots_[id] == nullptr) return;
    *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(Guarded<Function>::Call);
  }

  template <auto Function, typename... Arguments>
  void SetDefault(unsigned id) const {
    Set<InDefaultDomain<Function, Arguments...>>(id);
  }

 private:
  NvtxFunctionTable slots_ = nullptr;
  unsigned last_id_ = 0;
};

void FillCallbacks(const NvtxExportTableCallbacks& callbacks) {
  using Attributes = nvtxEventAttributes_t;
  const CallbackTable core(callbacks, NVTX_CB_MODULE_CORE);
  core.SetDefault<PushIn<char>, const char*>(NVTX_CBID_CORE_RangePushA);
  core.SetDefault<PushIn<wchar_t>, const wchar_t*>(NVTX_CBID_CORE_RangePushW);
  core.SetDefault<PushIn<Attributes>, const Attributes*>(NVTX_CBID_CORE_RangePushEx);
  core.SetDefault<PopIn>(NVTX_CBID_CORE_RangePop);
  core.SetDefault<StartIn<char>, const char*>(NVTX_CBID_CORE_RangeStartA);
  core.SetDefault<StartIn<wchar_t>, const wchar_t*>(NVTX_CBID_CORE_RangeStartW);
  core.SetDefault<StartIn<Attributes>, const Attributes*>(NVTX_CBID_CORE_RangeStartEx);
  core.SetDefault<EndIn, nvtxRangeId_t>(NVTX_CBID_CORE_RangeEnd);

  const CallbackTable domains(callbacks, NVTX_CB_MODULE_CORE2);
  domains.Set<CreateDomain<char>>(NVTX_CBID_CORE2_DomainCreateA);
  domains.Set<CreateDomain<wchar_t>>(NVTX_CBID_CORE2_DomainCreateW);
  domains.Set<RegisterString<char>>(NVTX_CBID_CORE2_DomainRegisterStringA);
  domains.Set<RegisterString<wchar_t>>(NVTX_CBID_CORE2_DomainRegisterStringW);
  domains.Set<PushIn<Attributes>>(NVTX_CBID_CORE2_DomainRangePushEx);
  domains.Set<PopIn>(NVTX_CBID_CORE2_DomainRangePop);
  domains.Set<StartIn<Attributes>>(NVTX_CBID_CORE2_DomainRangeStartEx);
  domains.Set<EndIn>(NVTX_CBID_CORE2_DomainRangeEnd);
}

}  // namespace
}  // namespace ringside::cuda

// Each binary that embeds NVTX calls it once, perhaps several at a time. 0 turns that copy off.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  if (callbacks == nullptr || ringside_enabled() == 0) return 0;
  ringside::cuda::FillCallbacks(*callbacks);
  return 1;
}
