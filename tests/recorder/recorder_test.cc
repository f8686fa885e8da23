#include "daemon/recorder/recorder.h"

#include <gmock/gmock.h>
#include <google/protobuf/stubs/logging.h>
#include <gtest/gtest.h>

#include <tuple>

#include "daemon/recorder/slowest.h"
#include "daemon/recorder/timeline_codec.h"

namespace ringside::recorder {
namespace {

using model::SpanEvent;
using testing::ElementsAre;

constexpr int64_t kEpochNs = 1'800'000'000'000'000'000;
constexpr model::NameId kOuter = 0;
constexpr model::NameId kInner = 1;

class Producer {
 public:
  Producer(Recorder& recorder, const std::string& owner, const std::string& id)
      : recorder_(recorder),
        source_{.process = {.id = id, .scope = {.owner = owner}},
                .names = {{.text = "outer"}, {.text = "inner"}},
                .threads = {{.tid = 7}}},
        recording_(recorder.Open(source_)) {}

  void Add(const std::vector<SpanEvent>& spans) {
    recording_->Add({.spans = model::SpanColumns(spans)});
  }

  // Children of a span that has yet to end, 10 ns apart.
  void Flood(size_t count) {
    std::vector<SpanEvent> spans(count);
    for (SpanEvent& span : spans) span = {now_ns_ += 10, 5, kInner, 1};
    Add(spans);
  }

  Timeline Read() {
    const auto mine = [this](const model::Process& of) { return of.id == source_.process.id; };
    return recorder_.Read(mine, cursor_).at(0);
  }

  std::vector<model::State> Flush(bool last = false) {
    model::Draft draft;
    last ? recording_->Finish(draft) : recording_->Flush(draft);
    return std::move(draft).Complete().states;
  }

  int64_t now_ns() const { return now_ns_; }

 private:
  Recorder& recorder_;
  model::Source source_;
  std::unique_ptr<Recording> recording_;
  Recorder::Cursor cursor_;
  int64_t now_ns_ = kEpochNs;
};

size_t EventsIn(const Timeline& timeline) {
  size_t events = 0;
  for (const auto& chunk : timeline.chunks) events += chunk->events();
  return events;
}

using Fields = std::tuple<int64_t, int64_t, std::string, bool>;

std::vector<Fields> SpansIn(const Timeline& timeline) {
  std::vector<Fields> spans;
  for (const auto& chunk : timeline.chunks) {
    chunk->ForEachSpan(kBeforeAll, nullptr, [&](const Span& span) {
      spans.emplace_back(span.start_ns, span.duration_ns, timeline.names[span.name].text,
                         span.detached);
    });
  }
  return spans;
}

TEST(Recorder, KeepsSpansOfAnyLengthExactlyInMemoryAndInTheStore) {
  constexpr int64_t kDayNs = 86'400'000'000'000;
  Recorder recorder;
  Producer producer(recorder, "ada", "p");
  producer.Add({{kEpochNs, 0, kInner, 1},
                {kEpochNs - 50, 10, kInner, SpanEvent::kDetached},
                {kEpochNs, UINT32_MAX, kInner, SpanEvent::kDetached},
                {kEpochNs - 1, kDayNs, kOuter, 0}});
  const auto are_those = testing::UnorderedElementsAre(
      Fields(kEpochNs, 0, "inner", false), Fields(kEpochNs - 50, 10, "inner", true),
      Fields(kEpochNs, UINT32_MAX, "inner", true), Fields(kEpochNs - 1, kDayNs, "outer", false));
  EXPECT_THAT(SpansIn(producer.Read()), are_those);
  EXPECT_THAT(SpansIn(DecodeTimeline(producer.Flush(true).at(0).content, {}).value()), are_those);
}

TEST(Recorder, AFloodOfManyProcessesCostsOnlyItsOwnUser) {
  constexpr size_t kCapacity = 2 << 20;
  Recorder recorder(kCapacity);
  Producer modest(recorder, "ada", "modest");
  modest.Flood(50'000);
  std::vector<std::unique_ptr<Producer>> floods;
  for (int i = 0; i < 40; ++i) {
    floods.push_back(std::make_unique<Producer>(recorder, "bob", std::to_string(i)));
    floods.back()->Flood(30'000);
    ASSERT_LE(recorder.bytes(), kCapacity);
  }
  floods.clear();
  EXPECT_LE(recorder.bytes(), kCapacity);
  const Timeline timeline = modest.Read();
  EXPECT_EQ(EventsIn(timeline), 50'000);
  EXPECT_EQ(timeline.forgotten_until_ns, kBeforeAll);
}

TEST(Recorder, AReaderGetsEachEventOnceAndLearnsWhatItMissed) {
  Recorder recorder(1 << 20);
  Producer producer(recorder, "ada", "p");
  producer.Flood(100);
  EXPECT_EQ(EventsIn(producer.Read()), 100);
  const int64_t read_ns = producer.now_ns();
  producer.Flood(200'000);
  const Timeline late = producer.Read();
  EXPECT_EQ(late.LastNs(), producer.now_ns() + 5);
  EXPECT_EQ((late.forgotten_until_ns - read_ns) / 10 + EventsIn(late), 200'000);
  producer.Flood(3);
  const Timeline prompt = producer.Read();
  EXPECT_EQ(EventsIn(prompt), 3);
  EXPECT_EQ(prompt.forgotten_until_ns, kBeforeAll);
}

TEST(Recorder, AnIdleProcessWritesNothingAndABusyOneLittle) {
  Recorder recorder;
  Producer producer(recorder, "ada", "p");
  producer.Flood(10);
  EXPECT_EQ(producer.Flush().size(), 2);
  EXPECT_THAT(producer.Flush(), testing::IsEmpty());
  size_t bytes = 0;
  for (int i = 0; i < 50; ++i) {
    producer.Flood(30'000);
    for (const model::State& state : producer.Flush()) bytes += state.content.size();
  }
  EXPECT_LT(bytes, 1'500'000);
}

TEST(Recorder, ASlowInstanceKeepsItsLongestChildrenFromEarlierBatches) {
  Recorder recorder;
  Producer producer(recorder, "ada", "p");
  producer.Add({{kEpochNs - 900, 10, kInner, 0}, {kEpochNs - 500, 400, kInner, 1}});
  producer.Flood(20'000);
  producer.Add({{kEpochNs - 600, 300'000, kOuter, 0}});

  const Timeline stored = DecodeTimeline(producer.Flush(true).at(1).content, {}).value();
  std::vector<int64_t> durations_ns;
  durations_ns.reserve(stored.slowest.size());
  for (const Instance& each : stored.slowest) durations_ns.push_back(each.span.duration_ns);
  ASSERT_THAT(durations_ns, ElementsAre(300'000, 400, 10, 5));
  const Children& children = *stored.slowest[0].children;
  EXPECT_EQ(children.spans.size(), Slowest::kChildrenPerInstance);
  EXPECT_EQ(children.spans.size() + children.omitted, 20'001);
  EXPECT_EQ(children.spans.front().duration_ns, 400);
  EXPECT_TRUE(children.complete);
}

TEST(Recorder, ASlowInstanceSaysThatItsFirstChildrenAreForgotten) {
  Recorder recorder(1 << 18);
  Producer producer(recorder, "ada", "p");
  producer.Flood(100'000);
  producer.Add({{kEpochNs, 2'000'000, kOuter, 0}});
  const auto found = recorder.ReadSlowest([](const model::Process&) { return true; });
  EXPECT_FALSE(found.at(0).slowest.at(0).children->complete);
}

TEST(Recorder, ADamagedStateIsRefusedOrStaysInRange) {
  Recorder recorder;
  Producer producer(recorder, "ada", "p");
  producer.Flood(5);
  const std::string good = producer.Flush(true).at(0).content;
  const google::protobuf::LogSilencer about_invalid_utf8;
  size_t refused = 0;
  for (size_t bit = 0; bit < 8 * good.size(); ++bit) {
    std::string damaged = good;
    damaged[bit / 8] = static_cast<char>(damaged[bit / 8] ^ (1 << (bit % 8)));
    const std::optional<Timeline> timeline = DecodeTimeline(damaged, {});
    refused += timeline.has_value() ? 0 : 1;
    if (!timeline.has_value()) continue;
    timeline->chunks[0]->ForEachSpan(kBeforeAll, nullptr, [&](const Span& span) {
      EXPECT_LT(span.name, timeline->names.size());
      EXPECT_GE(span.duration_ns, 0);
    });
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace ringside::recorder
