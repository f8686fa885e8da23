#include "client/src/region.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>

#include <algorithm>
#include <bit>

#include "client/src/identity.h"
#include "client/src/state.h"
#include "client/src/thread.h"

namespace ringside::client {
namespace {

uint32_t MaxThreads(uint64_t region_bytes) {
  return std::min<uint64_t>(layout::kMaxSlots, region_bytes / (4 * sizeof(layout::Slot)));
}

size_t PrivateBytes(uint64_t region_bytes) {
  return sizeof(Region) + MaxThreads(region_bytes) * sizeof(Thread);
}

// Sizing a file past RLIMIT_FSIZE raises SIGXFSZ, and address space is the program's to spend.
uint64_t AllowedRegionBytes() {
  const KeepErrno keep;
  rlimit file = {};
  rlimit address_space = {};
  if (getrlimit(RLIMIT_FSIZE, &file) != 0 || getrlimit(RLIMIT_AS, &address_space) != 0) return 0;
  return std::bit_floor(
      std::min<uint64_t>({layout::kMaxRegionBytes, file.rlim_cur, address_space.rlim_cur / 16}));
}

std::byte* SealAndMap(int memfd, uint64_t size_bytes) {
  const KeepErrno keep;
  if (Syscall(SYS_ftruncate, memfd, size_bytes) < 0 ||
      Syscall(SYS_fcntl, memfd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0) {
    return nullptr;
  }
  // After mlockall(MCL_FUTURE), a mapping that can be accessed would be filled at once.
  void* memory = mmap(nullptr, size_bytes, PROT_NONE, MAP_SHARED, memfd, 0);
  if (memory == MAP_FAILED) return nullptr;
  Syscall(SYS_munlock, memory, size_bytes);
  // A core dump would fill it too.
  madvise(memory, size_bytes, MADV_DONTDUMP);
  madvise(memory, size_bytes, MADV_NOHUGEPAGE);
  if (madvise(memory, size_bytes, MADV_DONTFORK) != 0 ||
      mprotect(memory, size_bytes, PROT_READ | PROT_WRITE) != 0) {
    munmap(memory, size_bytes);
    return nullptr;
  }
  return static_cast<std::byte*>(memory);
}

layout::RegionId NewRegionId(const layout::Header& header) {
  // The clocks and the pid keep it distinct where a sandbox refuses random bytes.
  layout::RegionId id = {};
  Syscall(SYS_getrandom, id.data(), sizeof id, GRND_NONBLOCK);
  return {id[0] ^ header.start_ticks ^ (LaunchId() << 16),
          id[1] ^ static_cast<uint64_t>(header.start_realtime_ns) ^
              (static_cast<uint64_t>(header.pid) << 40)};
}

// The daemon may write here too, so the attempts are bounded. A later call makes up for a failure.
void RaiseTo(std::atomic<uint32_t>& shared, uint32_t value) {
  uint32_t seen = shared;
  for (uint32_t attempt = 0; attempt < layout::kMaxSlots && seen < value; ++attempt) {
    if (shared.compare_exchange_strong(seen, value)) return;
  }
}

}  // namespace

int64_t Allowance::Take(uint64_t amount, uint64_t limit, Need need) {
  if (need == Need::kOrdinary) limit -= limit / 16;
  uint64_t used = used_;
  do {
    if (amount > limit || used > limit - amount) return -1;
  } while (!used_.compare_exchange_weak(used, used + amount));
  return static_cast<int64_t>(used);
}

Region* Region::Create(uint32_t generation) {
  const uint64_t size_bytes = AllowedRegionBytes();
  if (size_bytes < layout::kMinRegionBytes) return nullptr;
  auto* region = static_cast<Region*>(MapPrivate(PrivateBytes(size_bytes), OnFork::kWipe));
  if (region == nullptr) return nullptr;
  region->generation_ = generation;
  region->size_bytes_ = size_bytes;
  const Moment start = Global().clock.Now();
  const int64_t start_realtime_ns = NowNs(CLOCK_REALTIME);
  region->memfd_ =
      GuardedFd::Adopt(Syscall(SYS_memfd_create, "ringside", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (region->memfd_.IsSet()) region->base_ = SealAndMap(region->memfd_.Get(), size_bytes);
  if (region->base_ == nullptr || !Back(region->base_, layout::kDirectoryOffset)) {
    region->Destroy();
    return nullptr;
  }

  layout::Header& header = region->Header();
  header.magic = layout::kMagic;
  header.version = layout::kVersion;
  header.clock = Global().clock.Kind();
  header.region_bytes = size_bytes;
  header.pid = getpid();
  header.image_id = static_cast<uint32_t>(LaunchId());
  header.start_ticks = region->start_ticks_ = start.ticks;
  header.start_monotonic_ns = start.monotonic_ns;
  header.start_realtime_ns = start_realtime_ns;
  header.region_id = region->id_ = NewRegionId(header);
  header.mark = layout::HeapOffset(size_bytes);
  return region;
}

void Region::Destroy() {
  memfd_.Close();
  if (base_ != nullptr) Unmap(base_, size_bytes_);
  Unmap(this, PrivateBytes(size_bytes_));
}

bool Region::Back(void* memory, size_t size_bytes) {
  // MADV_POPULATE_WRITE. Before Linux 5.14 it fails with EINVAL, and pages come when touched.
  constexpr int kPopulateWrite = 23;
  const size_t lead = reinterpret_cast<uintptr_t>(memory) % getpagesize();
  const int64_t result = Syscall(SYS_madvise, static_cast<std::byte*>(memory) - lead,
                                 size_bytes + lead, kPopulateWrite);
  return result != -EFAULT && result != -ENOMEM;
}

std::byte* Region::Allocate(size_t size_bytes, Need need) {
  std::byte* memory = Reserve(size_bytes, need);
  return memory != nullptr && Back(memory, size_bytes) ? memory : nullptr;
}

std::byte* Region::Reserve(size_t size_bytes, Need need) {
  size_bytes = (size_bytes + 63) / 64 * 64;
  const uint32_t heap = layout::HeapOffset(size_bytes_);
  const int64_t start = heap_bytes_.Take(size_bytes, size_bytes_ - heap, need);
  if (start < 0) return nullptr;
  RaiseTo(Header().mark, static_cast<uint32_t>(heap + start + size_bytes));
  return base_ + heap + start;
}

std::byte* Region::StartDefinition(layout::DefinitionType type, size_t size_bytes, Need need) {
  if (size_bytes > layout::kMaxDefinitionBytes) return nullptr;
  const uint32_t capacity = layout::DirectoryCapacity(size_bytes_);
  // Asked before the allocation and taken after it, so that neither refusal wastes the other's
  // room.
  if (definitions_.Take(0, capacity - 1, need) < 0) return nullptr;
  std::byte* memory = Allocate(sizeof(layout::Definition) + size_bytes, need);
  if (memory == nullptr || definitions_.Take(1, capacity) < 0) return nullptr;
  Encoder(memory).Struct(layout::Definition{type, static_cast<uint32_t>(size_bytes)});
  return memory + sizeof(layout::Definition);
}

// Claims and fills an entry in one step, so that a thread which stalls leaves no hole (L1).
bool Region::FinishDefinition(const std::byte* body) {
  constexpr uint32_t kEntriesPerPage = 1024;
  auto* directory = reinterpret_cast<std::atomic<uint32_t>*>(base_ + layout::kDirectoryOffset);
  const uint32_t offset = OffsetOf(body - sizeof(layout::Definition));
  const uint32_t capacity = layout::DirectoryCapacity(size_bytes_);
  uint32_t index = first_free_definition_;
  for (; index < capacity; ++index) {
    if (index % kEntriesPerPage == 0 && !Back(&directory[index], sizeof(uint32_t))) return false;
    uint32_t free = 0;
    if (directory[index].compare_exchange_strong(free, offset)) break;
  }
  first_free_definition_ = std::min(index + 1, capacity);
  if (index == capacity) return false;
  RaiseTo(Header().definition_count, index + 1);
  return true;
}

bool Region::Publish(Name& name) {
  if (name.published == generation_) return true;
  const bool defined =
      name.definition_bytes > 0 && Define(name.type, Need{name.essential}, [&](Encoder& encoder) {
        encoder.Bytes(name.Definition(), name.definition_bytes);
      });
  if (defined) name.published = generation_;
  return defined;
}

Thread* Region::Threads() { return reinterpret_cast<Thread*>(this + 1); }

Thread* Region::TakeThread() {
  uint32_t count = thread_count_;
  for (uint32_t slot = 0; slot < count && free_threads_ > 0; ++slot) {
    if (Threads()[slot].TryTake()) {
      --free_threads_;
      return &Threads()[slot];
    }
  }
  do {
    if (count == MaxThreads(size_bytes_)) return nullptr;
  } while (!thread_count_.compare_exchange_weak(count, count + 1));
  Thread& thread = Threads()[count];
  return thread.Create(*this, count) ? &thread : nullptr;
}

}  // namespace ringside::client
