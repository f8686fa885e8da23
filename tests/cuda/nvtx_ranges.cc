// A program that is annotated with NVTX alone. It prints the depths that its ranges were given.

#include <nvtx3/nvToolsExt.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <nvtx3/nvtx3.hpp>
#include <thread>
#include <vector>

namespace {

struct Library {
  static constexpr char name[] = "library";
};

nvtxEventAttributes_t Registered(nvtxDomainHandle_t domain, const char* message) {
  nvtxEventAttributes_t attributes = {.version = NVTX_VERSION, .size = sizeof(attributes)};
  attributes.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
  attributes.message.registered = nvtxDomainRegisterStringA(domain, message);
  return attributes;
}

void RaceToFirstRange() {
  std::vector<std::jthread> threads(8);
  for (std::jthread& thread : threads) {
    thread = std::jthread([] {
      for (int round = 0; round < 100; ++round) nvtx3::scoped_range_in<Library> range("work");
    });
  }
}

void NestAcrossDomains() {
  nvtxDomainHandle_t io = nvtxDomainCreateA("io");
  const nvtxEventAttributes_t read = Registered(io, "read");
  const int outer = nvtxRangePushA("outer");
  const int inner = nvtxRangePushW(L"inner \u00e9\U0001F600");
  nvtxRangePop();
  // Each domain has a stack of its own, so these two may cross.
  const int other = nvtxDomainRangePushEx(io, &read);
  const int popped = nvtxRangePop();
  nvtxDomainRangePop(nvtxDomainCreateW(L"io"));
  std::printf("%d %d %d %d %d\n", outer, inner, other, popped, nvtxRangePop());
}

void StartAndEnd() {
  const nvtxRangeId_t first = nvtxRangeStartA("request");
  const nvtxRangeId_t second = nvtxRangeStartA("request");
  nvtxRangeEnd(first);
  std::jthread([second] { nvtxRangeEnd(second); }).join();
  for (const nvtxRangeId_t wrong : {first, nvtxRangeId_t{0}, ~nvtxRangeId_t{0}})
    nvtxRangeEnd(wrong);
}

}  // namespace

int main() {
  RaceToFirstRange();
  errno = EDOM;
  nvtxRangePushA(nullptr);
  nvtxRangePop();
  nvtxMarkA("ignored");
  if (errno != EDOM) return 1;
  NestAcrossDomains();
  StartAndEnd();
  std::atexit([] { const nvtx3::scoped_range range("at exit"); });
}
