#include "daemon/ingest/ring_reader.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <optional>

#include "daemon/ingest/span_block.h"

namespace ringside::ingest {
namespace {

using Word = std::atomic<uint64_t>;

// A batch's spans stay in the first-level cache on their way through the reducers.
constexpr uint64_t kWordsPerBatch = 2 * 1024;

template <typename Record>
constexpr uint64_t kWordsOf = sizeof(Record) / sizeof(Word);

// Each word is loaded once, so that what is validated is what is used.
template <typename Record>
Record LoadRecord(const Word* words) {
  std::array<uint64_t, kWordsOf<Record>> copy;
  for (size_t i = 0; i < copy.size(); ++i) copy[i] = words[i].load(std::memory_order_relaxed);
  return std::bit_cast<Record>(copy);
}

// Decodes a stretch of a ring that does not wrap.
class RecordDecoder {
 public:
  // The stretch has `words`, and the ring ends `lap_words` after its start.
  RecordDecoder(const Word* first, uint64_t words, uint64_t lap_words, Feed& feed)
      : first_(first), next_(first), end_(first + words), lap_words_(lap_words), feed_(feed) {}

  // The words that one batch took, or nothing after a malformed record.
  std::optional<uint64_t> Decode() {
    const Word* const stop = first_ + std::min<uint64_t>(end_ - first_, kWordsPerBatch);
    feed_.batch.spans.Resize(((stop - first_) / kSpanWords) + kSpansInBlock);
    bool sound = true;
    for (size_t spans_in_a_row = 0; sound && next_ < stop;) {
      if (spans_in_a_row >= kSpansBeforeBlock) DecodeBlocks(stop);
      if (next_ >= stop) break;
      const auto tag = LoadRecord<layout::Tag>(next_);
      // A batch has one thread.
      if (tag.type == layout::EventType::kThread && next_ != first_) break;
      sound = DecodeRecord(tag.type);
      const bool is_short = tag.type == layout::EventType::kShortSpan;
      spans_in_a_row = is_short ? (spans_in_a_row % kSpansBeforeBlock) + 1 : 0;
    }
    feed_.batch.spans.Resize(span_count_);
    if (!sound) return std::nullopt;
    return next_ - first_;
  }

 private:
  static constexpr size_t kSpanWords = kWordsOf<layout::ShortSpanRecord>;
  // A block is wasted where other records soon follow.
  static constexpr size_t kSpansBeforeBlock = 8;

  void DecodeBlocks(const Word* stop) {
    while (next_ < stop && static_cast<size_t>(end_ - next_) >= kSpansInBlock * kSpanWords) {
      const size_t count = DecodeSpanBlock(next_, feed_, span_count_);
      span_count_ += count;
      next_ += count * kSpanWords;
      if (count < kSpansInBlock) return;
    }
  }

  bool DecodeRecord(layout::EventType type) {
    switch (type) {
      case layout::EventType::kPadding:
        return Skip(lap_words_ - (next_ - first_));
      case layout::EventType::kSpan:
        return Take<layout::SpanRecord>();
      case layout::EventType::kShortSpan:
        return Take<layout::ShortSpanRecord>();
      case layout::EventType::kValue:
        return Take<layout::ValueRecord>();
      case layout::EventType::kStep:
        return Take<layout::StepRecord>();
      case layout::EventType::kGpu:
        return Take<layout::GpuRecord>();
      case layout::EventType::kDagRun:
        return Take<layout::DagRunRecord>();
      case layout::EventType::kThread:
        return Take<layout::ThreadRecord>();
    }
    return false;
  }

  bool Skip(uint64_t words) {
    if (words > static_cast<uint64_t>(end_ - next_)) return false;
    next_ += words;
    return true;
  }

  template <typename Record>
  bool Take() {
    const Word* const words = next_;
    if (!Skip(kWordsOf<Record>)) return false;
    return Append(LoadRecord<Record>(words));
  }

  template <typename Record>
  bool Append(const Record& record) {
    return Append(record, feed_.catalog.MeaningOf(record.tag.id));
  }
  bool Append(const layout::ShortSpanRecord& span) { return Append(Widen(span)); }

  int64_t Time(uint64_t time, const layout::Tag& tag) const {
    return feed_.clock.Time(time, tag.flags);
  }
  int64_t Duration(uint64_t duration, const layout::Tag& tag) const {
    return feed_.clock.Duration(duration, tag.flags);
  }

  bool Append(const layout::SpanRecord& span, Meaning meaning) {
    if (meaning.role != Role::kSpan) return false;
    const uint32_t depth =
        span.tag.depth == layout::kDetached ? model::SpanEvent::kDetached : span.tag.depth;
    feed_.batch.spans.Set(span_count_++, {Time(span.start, span.tag),
                                          Duration(span.duration, span.tag), meaning.index, depth});
    return true;
  }

  bool Append(const layout::ValueRecord& value, Meaning meaning) {
    if (meaning.role != Role::kValue || !std::isfinite(value.value)) return false;
    feed_.batch.values.push_back({Time(value.time, value.tag), value.value, meaning.index});
    return true;
  }

  bool Append(const layout::StepRecord& step, Meaning meaning) {
    if (meaning.role != Role::kStep) return false;
    feed_.batch.steps.push_back({Time(step.start, step.tag), Duration(step.duration, step.tag),
                                 step.number, (step.tag.flags & layout::kSampled) != 0,
                                 (step.tag.flags & layout::kUnusual) != 0});
    return true;
  }

  bool Append(const layout::GpuRecord& work, Meaning meaning) {
    if (meaning.role < Role::kKernel || meaning.role > Role::kMemset) return false;
    feed_.batch.gpu.push_back(
        {.start_ns = Time(work.start, work.tag),
         .duration_ns = Duration(work.duration, work.tag),
         .launch_ns = work.launch_time == 0 ? 0 : Time(work.launch_time, work.tag),
         .launch_tid = work.launch_tid,
         .correlation_id = work.correlation_id,
         .bytes = work.bytes,
         .name = meaning.index,
         .device = work.device,
         .stream = work.stream,
         .grid = work.grid,
         .block = work.block});
    return true;
  }

  bool Append(const layout::DagRunRecord& run, Meaning meaning) {
    constexpr uint64_t kWords = kWordsOf<layout::DagOpRecord>;
    const Word* words = next_;
    if (run.ops > layout::kMaxDagOps || !Skip(run.ops * kWords)) return false;
    if (meaning.role == Role::kRefused) return true;
    if (meaning.role != Role::kDag || run.ops != feed_.source.dags[meaning.index].ops.size()) {
      return false;
    }
    model::DagRunEvent& event = feed_.batch.dag_runs.emplace_back(model::DagRunEvent{
        meaning.index, Time(run.start, run.tag), Duration(run.duration, run.tag)});
    event.ops.reserve(run.ops);
    for (; words != next_; words += kWords) {
      const auto op = LoadRecord<layout::DagOpRecord>(words);
      event.ops.push_back({feed_.clock.Time(op.start, op.flags),
                           feed_.clock.Duration(op.duration, op.flags), op.tid});
    }
    return true;
  }

  bool Append(const layout::ThreadRecord& owner, Meaning /*meaning*/) {
    NameThread(owner.tag.id, owner.name, feed_.source.threads[feed_.batch.thread]);
    return true;
  }

  const Word* const first_;
  const Word* next_;
  const Word* const end_;
  const uint64_t lap_words_;
  Feed& feed_;
  size_t span_count_ = 0;
};

}  // namespace

void NameThread(int64_t tid, const std::array<char, 16>& name, model::Thread& thread) {
  thread.tid = tid;
  thread.name = model::RepairUtf8({name.data(), strnlen(name.data(), name.size())});
}

RingReader::RingReader(const layout::Slot& slot, uint64_t position)
    : position_(position), released_(slot.tail.load(std::memory_order_relaxed)) {
  if (released_ < position_ || released_ > slot.head.load(std::memory_order_relaxed)) {
    released_ = position_;
  }
}

bool RingReader::AddRing(const layout::RingDefinition& ring) {
  const bool follows = rings_.empty() ? ring.first_position == 0
                                      : ring.first_position >= rings_.back().first_position;
  if (!follows || rings_.size() == layout::kMaxRingsPerSlot || !std::has_single_bit(ring.words) ||
      ring.words > layout::kMaxRingWords) {
    return false;
  }
  rings_.push_back(ring);
  return true;
}

uint64_t RingReader::Read(const layout::Slot& slot, uint64_t head, Feed& feed) {
  const auto next_ring =
      std::ranges::upper_bound(rings_, position_, {}, &layout::RingDefinition::first_position);
  const bool is_newest = next_ring == rings_.end();
  const bool is_replay = position_ < released_;
  uint64_t end = is_newest ? head : std::min(head, next_ring->first_position);
  if (is_replay) end = std::min(end, released_);

  std::optional<uint64_t> words;
  if (next_ring != rings_.begin() && end - position_ <= next_ring[-1].words) {
    const layout::RingDefinition& ring = next_ring[-1];
    const uint64_t index = (position_ - ring.first_position) & (ring.words - 1);
    const uint64_t lap_words = ring.words - index;
    words = RecordDecoder(&feed.region.At<const Word>(ring.offset) + index,
                          std::min(end - position_, lap_words), lap_words, feed)
                .Decode();
    if (is_replay) {
      // Orders the copy before this load; pairs with the writer's store of write_limit.
      std::atomic_thread_fence(std::memory_order_acquire);
      const uint64_t written =
          is_newest ? slot.write_limit.load(std::memory_order_relaxed) : next_ring->first_position;
      if (written - position_ > ring.words) words.reset();
    }
  }
  if (words) {
    position_ += *words;
    return *words;
  }
  // What was overwritten was the writer's to overwrite. The ledger still counts it.
  if (is_replay) {
    feed.batch.Clear();
    position_ = end;
  } else {
    ++feed.malformed;
    position_ = head;
  }
  return kWordsPerBatch;
}

bool RingReader::Release(layout::Slot& slot) {
  if (position_ <= released_) return false;
  // Follows the copy; pairs with the writer's acquire.
  slot.tail.store(position_, std::memory_order_release);
  const uint64_t released_before = std::exchange(released_, position_);
  if (rings_.empty()) return false;
  const layout::RingDefinition& ring = rings_.back();
  const uint64_t used =
      slot.head.load(std::memory_order_relaxed) - std::max(released_before, ring.first_position);
  return used + (2 * kWordsOf<layout::GpuRecord>) > ring.words;
}

}  // namespace ringside::ingest
