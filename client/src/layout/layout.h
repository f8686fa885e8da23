// The shared memory between a recording process (the client) and the daemon, and how it is handed
// over. This header is the specification.
//
//   0        Header       written by the client
//   4096     Control      written by the daemon
//   8192     directory    uint32 offsets of Definitions, in the order of their publication
//   ...      heap         Definitions, Slots, ledger blocks and rings; never freed, never moved
//   mark     untouched    reading a page here would allocate it
//   size
//
// Everything is found through the directory. A thread owns a Slot, which has a stack of open spans,
// a ring of events and a ledger of cumulative counts:
//
//   directory -> kSlot -> Slot {head, tail, frames}
//             -> kRing -> words of events, from some position of a slot on
//             -> kLedger -> LedgerEntry[], of a slot
//             -> kName, kDag, kLoss: what an id in an event, a frame or an entry stands for
//             -> kFirstUse, kGraph, kIdentity, kLabel, kFact
//
// Invariants of an honest client:
// L1: directory[0, definition_count) are whole Definitions below `mark`. They never change.
// L2: a definition is published before anything refers to it. A reader that loads a head, a frame
//     or an entry first and definition_count afterwards knows every id and ring that it meets.
// L3: only a slot's owner advances its head, and the words in [tail, head) are whole records.
// L4: a ledger is updated before the event is published, or before Slot::unringed grows in its
//     place. While head and unringed stand still, at most one update of the ledger is unannounced,
//     so read every ledger once more when the process has ended.
// L5: sums[count % 2] of an entry belong to `count`, whenever the writer stops or dies.
// L6: the client never waits for the daemon, and uses nothing that it reads here as an address.
//
// Neither side trusts the other: the daemon copies, then validates.
//
// A reader's checkpoint is a count of definitions, a position for each slot, and the count and sums
// of each entry. Definitions are read again from 0 by every new daemon.
//
// Compatibility: any change to this file but the use of a reserved field is a new kVersion. The
// first 12 bytes of Hello and of Header stay as they are in all versions.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

namespace ringside::layout {

inline constexpr uint64_t kMagic = 0x45444953474e4952;  // "RINGSIDE"
inline constexpr uint32_t kVersion = 2;

// ---- Handshake ----
//
// The client connects a SOCK_STREAM socket to kSocketName in $RINGSIDE_RUNTIME_DIR. With that unset
// it tries kSystemFolder, then kUserFolderPrefix + its uid, if that is a real folder of its own
// with mode 0700. It sends one Hello with the memfd as SCM_RIGHTS, sealed with F_SEAL_SHRINK,
// F_SEAL_GROW and F_SEAL_SEAL. Each later byte asks for a pass soon. The daemon sends nothing. If
// it closes the socket, a client that still records delivers the same region again within a second
// or so.

inline constexpr char kSocketName[] = "ingest.sock";
inline constexpr char kSystemFolder[] = "/run/ringside";
inline constexpr char kUserFolderPrefix[] = "/tmp/ringside-";

using RegionId = std::array<uint64_t, 2>;

struct Hello {
  uint64_t magic;
  uint32_t version;
  // Counts this region's deliveries from 1. See Control::acknowledged_delivery.
  uint32_t delivery;
  RegionId region_id;
};

// ---- Limits ----

// A region is smaller under RLIMIT_FSIZE or RLIMIT_AS. Its size is a power of two.
inline constexpr uint64_t kMinRegionBytes = uint64_t{1} << 18;
inline constexpr uint64_t kMaxRegionBytes = uint64_t{1} << 31;
// Ids are below this, and never 0. They are not dense: a forked child keeps its parent's.
inline constexpr uint32_t kMaxIds = 1 << 18;
inline constexpr uint32_t kMaxSlots = 4096;
inline constexpr uint32_t kMaxLedgerEntries = 1 << 21;
// A longer text is cut, and ends in a hash of the whole. This holds for all but a graph's texts.
inline constexpr uint32_t kMaxTextBytes = 4096 + 32;
inline constexpr uint32_t kMaxAttributes = 64;
inline constexpr uint32_t kMaxDagOps = 1 << 17;
inline constexpr uint32_t kMaxDagEdges = 1 << 22;
inline constexpr uint32_t kMaxGraphBytes = 64 << 20;
inline constexpr uint32_t kMaxDefinitionBytes = 80 << 20;
inline constexpr uint32_t kMaxRingWords = 1 << 20;
inline constexpr uint32_t kMaxRingsPerSlot = 3;
inline constexpr uint32_t kMaxFrames = 248;

// The name, of any kind, that stands for all those past a limit.
inline constexpr char kOverflowName[] = "(overflow)";

// ---- Header and Control ----

inline constexpr uint32_t kControlOffset = 4096;
inline constexpr uint32_t kDirectoryOffset = 8192;
constexpr uint32_t DirectoryCapacity(uint64_t region_bytes) {
  return static_cast<uint32_t>(region_bytes / 2048);
}
constexpr uint32_t HeapOffset(uint64_t region_bytes) {
  return kDirectoryOffset + DirectoryCapacity(region_bytes) * uint32_t{sizeof(uint32_t)};
}

// What "ticks" are: nanoseconds of the client's CLOCK_MONOTONIC, or the x86 time-stamp counter.
enum class Clock : uint32_t { kMonotonic, kTsc };

// What the client could not record, and has no ledger to count in.
enum class Shortage : uint32_t {
  // Dropped: records of threads past kMaxSlots, or for which the region had no room.
  kNoRoom,
  // Refused: records that went to kOverflowName, for want of an id or a ledger entry.
  kOverflowed,
  kCount,
};

inline constexpr int32_t kNoRank = INT32_MIN;

struct Header {
  // Fixed before the first delivery.
  uint64_t magic;
  uint32_t version;
  Clock clock;
  RegionId region_id;
  uint64_t region_bytes;
  // As the process sees it.
  int32_t pid;
  // Changes with exec. Of two regions from one process, the earlier has ended if these differ. If
  // they agree, both may be live: the process has copies of the client that cannot see each other,
  // or had to start a new region (it changed its uid, or closed the memfd) to reach a new daemon.
  uint32_t image_id;
  // One moment, the region's start, on three clocks.
  uint64_t start_ticks;
  int64_t start_monotonic_ns;
  int64_t start_realtime_ns;

  // Where the allocated heap ends. It grows before a definition is published.
  alignas(64) std::atomic<uint32_t> mark;
  // Release; pairs with the reader's acquire (L1).
  std::atomic<uint32_t> definition_count;
  std::atomic<int32_t> rank;
  // 1 once exit() runs. Records may still follow: only the process's death ends the region.
  std::atomic<uint32_t> exiting;
  // Steps that have ended, also while paused, and when the last did.
  std::atomic<uint64_t> steps;
  std::atomic<uint64_t> last_step_ticks;
  // The time for which the sampler had costly origins on and off, up to its last decision.
  std::atomic<uint64_t> sampled_ticks;
  std::atomic<uint64_t> unsampled_ticks;
  // 1 between the program's own Pause() and Resume().
  std::atomic<uint32_t> paused;
  std::array<std::atomic<uint64_t>, static_cast<size_t>(Shortage::kCount)> shortages;
};

// These two have the order of the enums of the same names in the daemon's model.
enum class NameKind : uint8_t { kSpan, kValue, kStep, kUsage, kKernel, kCopy, kMemset, kGraph };
enum class Origin : uint8_t { kUser, kScope, kOperator, kNvtx, kCuda };

struct Control {
  // Bit 1 << Origin stops that origin's new records, but for uses. Spans that are open still end.
  std::atomic<uint32_t> paused_origins;
  // Hello::delivery of the last delivery that the daemon took. A client whose socket was closed by
  // its own program delivers again only after this, so that descriptors do not pile up in a queue.
  std::atomic<uint32_t> acknowledged_delivery;
  // Nothing is sampled out before this time. A deadline, so that a dead daemon lifts nothing.
  std::atomic<uint64_t> budget_lifted_until_ticks;
};

// ---- Definitions ----
//
// A Definition is 8-aligned. Its type's struct follows, then that type's texts, each as an
// unaligned uint32 length and that many bytes, which need not be UTF-8. "Pairs" are a key and a
// value.

enum class DefinitionType : uint32_t {
  kSlot = 1,
  kRing,
  kLedger,
  kName,
  kDag,
  kLoss,
  kFirstUse,
  kGraph,
  // No struct. Texts: job, run, program. Always the first definition.
  kIdentity,
  // No struct. Texts: key, value. A later one replaces an earlier one of its key.
  kLabel,
  kFact,
};

struct Definition {
  DefinitionType type;
  // Of all that follows this struct.
  uint32_t size_bytes;
};

struct SlotDefinition {
  // Below kMaxSlots. Slots may be published in any order.
  uint32_t slot;
  // Of the Slot; 64-aligned.
  uint32_t offset;
};

// Holds the slot's positions from `first_position` on, until its next ring takes over. Position p
// is word (p - first_position) % words. The slot's first ring starts at 0.
struct RingDefinition {
  uint32_t slot;
  // 64-aligned.
  uint32_t offset;
  uint64_t first_position;
  // A power of two.
  uint32_t words;
  uint32_t reserved;
};

// A block of entries, which are taken in order: the first whose id is 0 ends the used ones. A slot
// may have several entries for one id, and they add up.
struct LedgerDefinition {
  uint32_t slot;
  // 64-aligned.
  uint32_t offset;
  uint32_t entries;
  uint32_t reserved;
};

// Threads that race may publish the same kName, kDag, kLoss or kGraph twice: ignore the second.

// Texts: the name, then `attributes` pairs, sorted by key. A span timed on a device has the
// attribute "device". A graph has "content", a hash that gives each distinct graph its own id.
struct NameDefinition {
  uint32_t id;
  NameKind kind;
  Origin origin;
  uint16_t attributes;
};

// Then `edges` DagEdges, which are in range, and `ops` uint32 counts of extra infos. Texts: the
// name, then for each operator its type, its engine and its extra infos.
struct DagDefinition {
  // Of the entries and events of measured runs.
  uint32_t id;
  // Of the entries that count what was not measured.
  uint32_t unmeasured_id;
  uint32_t ops;
  uint32_t edges;
};

struct DagEdge {
  uint32_t from;
  uint32_t to;
};

// Texts: the reason as a sentence for users, and the kind of row that it affects, or nothing.
struct LossDefinition {
  uint32_t id;
  uint32_t reserved;
};

// Once for each name of kind kUsage that has no attributes, and that the process used in any
// variant.
struct FirstUseDefinition {
  uint32_t id;
  uint32_t reserved;
  uint64_t ticks;
};

// Follows the kName of `id`, and precedes its entries. Texts: the graph, then `details` pairs,
// sorted by key.
struct GraphDefinition {
  uint32_t id;
  uint32_t details;
  uint64_t ticks;
};

// ---- Slots ----

// An open span. The owner stores `id`, then `start_ticks` with release.
struct Frame {
  // Ends the list.
  static constexpr uint64_t kEnd = 0;
  // Ended out of order: skip it.
  static constexpr uint64_t kClosed = 1;

  std::atomic<uint64_t> start_ticks;
  std::atomic<uint32_t> id;
  // For the client alone.
  std::atomic<uint32_t> detached;
};

// A slot passes from a thread that ended to a new one. Its positions and its ledger just go on.
struct Slot {
  // The position, in words, after the last whole record. Release; pairs with the reader's acquire.
  std::atomic<uint64_t> head;
  // Updates of the ledger that have no event: uses, graphs, losses, and all that met a full ring.
  std::atomic<uint64_t> unringed;
  // The owner writes below this position only. Words behind the tail, which an earlier daemon read
  // but did not store, are intact if after copying from p this is at most p + the ring's words.
  std::atomic<uint64_t> write_limit;
  // The present or last owner. Its frames are cleared when it ends.
  std::atomic<int32_t> tid;
  uint32_t reserved;
  // Up to 16 bytes, padded with zeros.
  std::array<std::atomic<uint64_t>, 2> thread_name;

  // Written by the daemon: the owner may overwrite what is before it. Release, after the copy.
  alignas(64) std::atomic<uint64_t> tail;

  // The oldest open spans, outermost first. Opening one changes neither head nor unringed.
  alignas(64) std::array<Frame, kMaxFrames> frames;
};

// Cumulative; all of it wraps at 2^64. The writer fills sums[(count + 1) % 2] and then stores
// count + 1 with release. The reader loads count with acquire, then sums[count % 2], then after an
// acquire fence count again, and retries a bounded number of times if it has moved (L5).
//
//   id stands for        count         sums[.][0]    sums[.][1]       sums[.][2]
//   span, step           occurrences   ticks         self ticks       ns, which are all self time
//   kernel, copy, memset occurrences   ticks         bytes            ns
//   value                occurrences   sum, double   its error, double
//   usage, graph         occurrences
//   DAG                  runs          ticks                          ns
//   DAG, unmeasured      (updates)     warm-ups      incomplete runs  bad operator ids
//   loss                 (updates)     sampled out   dropped          refused
//
// A total time is the ticks, converted, plus the nanoseconds, which the caller gave and stay exact.
struct alignas(64) LedgerEntry {
  std::atomic<uint64_t> count;
  // Stored once, with release, before the first count.
  std::atomic<uint32_t> id;
  uint32_t reserved;
  std::array<std::array<std::atomic<uint64_t>, 3>, 2> sums;
};

// ---- Events ----
//
// A record is a whole number of 64-bit words, starts with a Tag and never wraps round its ring.

enum class EventType : uint8_t {
  // Only the tag's first word is written. The next record is at the ring's word 0.
  kPadding = 1,
  kSpan,
  kValue,
  kStep,
  kGpu,
  kDagRun,
  kThread,
  kShortSpan,
};

// Times and durations of the record are nanoseconds of the client's CLOCK_MONOTONIC, not ticks.
inline constexpr uint8_t kInNanoseconds = 1;
// Of steps.
inline constexpr uint8_t kSampled = 2;
inline constexpr uint8_t kUnusual = 4;

// The depth of a span that is on no stack. Real depths stop growing just below it.
inline constexpr uint16_t kDetached = UINT16_MAX;

struct Tag {
  uint32_t id;
  // Of spans: how many were open round it.
  uint16_t depth;
  uint8_t flags;
  EventType type;
};

// Durations are below 2^63.
struct SpanRecord {
  Tag tag;
  uint64_t start;
  uint64_t duration;
};

// Nearly every span fits this smaller record, which has a tag of its own. Its times are ticks.
struct ShortSpanRecord {
  static constexpr int kDurationBits = 30;
  static constexpr int kIdBits = 18;
  static constexpr int kDepthBits = 8;

  // From the lowest bit on: the duration, the id, the depth and, as in a Tag, the type.
  uint64_t tag;
  uint64_t start;
};

struct ValueRecord {
  Tag tag;
  uint64_t time;
  double value;
};

struct StepRecord {
  Tag tag;
  uint64_t start;
  uint64_t duration;
  uint64_t number;
};

struct GpuRecord {
  Tag tag;
  uint64_t start;
  uint64_t duration;
  // 0 where unknown.
  uint64_t launch_time;
  uint64_t correlation_id;
  uint64_t bytes;
  uint32_t launch_tid;
  uint32_t device;
  uint32_t stream;
  std::array<uint32_t, 3> grid;
  std::array<uint32_t, 3> block;
  uint32_t reserved;
};

// A complete run after the warm-up. One DagOpRecord follows for each operator.
struct DagRunRecord {
  Tag tag;
  uint64_t start;
  uint64_t duration;
  uint64_t ops;
};

struct DagOpRecord {
  uint64_t start;
  uint64_t duration;
  // The thread that started it, or 0.
  uint32_t tid;
  // kInNanoseconds, for this operator alone.
  uint32_t flags;
};

// The records after it are this thread's. It comes before a new owner's first, and after a rename.
struct ThreadRecord {
  // The id is the thread's tid.
  Tag tag;
  std::array<char, 16> name;
};

static_assert(std::atomic<uint64_t>::is_always_lock_free);
static_assert(sizeof(Hello) == 32);
static_assert(offsetof(Header, mark) == 128 && offsetof(Header, shortages) == 184);
static_assert(sizeof(Header) <= kControlOffset && sizeof(Control) == 16);
static_assert(sizeof(Definition) == 8 && sizeof(RingDefinition) == 24);
static_assert(offsetof(Slot, tail) == 64 && offsetof(Slot, frames) == 128 && sizeof(Slot) == 4096);
static_assert(offsetof(LedgerEntry, sums) == 16 && sizeof(LedgerEntry) == 64);
static_assert(sizeof(Tag) == 8 && sizeof(SpanRecord) == 24 && sizeof(ValueRecord) == 24);
static_assert(sizeof(ShortSpanRecord) == 16 && kMaxIds == 1 << ShortSpanRecord::kIdBits);
static_assert(sizeof(StepRecord) == 32 && sizeof(GpuRecord) == 88 && sizeof(ThreadRecord) == 24);
static_assert(sizeof(DagRunRecord) == 32 && sizeof(DagOpRecord) == 24);

}  // namespace ringside::layout
