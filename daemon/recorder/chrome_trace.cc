#include "daemon/recorder/chrome_trace.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_join.h>

#include <algorithm>
#include <array>
#include <charconv>

#include "daemon/model/dag.h"
#include "daemon/recorder/trace_categories.h"

namespace ringside::recorder {
namespace {

constexpr size_t kTracePieceBytes = 256 << 10;
// Above every pid and tid that Linux hands out.
constexpr int64_t kFirstMadeUpId = int64_t{1} << 24;
constexpr size_t kMostRowsPerLane = 512;

std::string JsonString(std::string_view text) {
  std::string json = "\"";
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 0x20) {
      absl::StrAppend(&json, "\\u", absl::Hex(c, absl::kZeroPad4));
      continue;
    }
    if (c == '"' || c == '\\') json += '\\';
    json += c;
  }
  return json + '"';
}

// The start of an event's object.
std::string EventHead(std::string_view name, std::string_view category) {
  return absl::StrCat("{\"name\":", JsonString(name), ",\"cat\":", JsonString(category));
}

void AppendMicroseconds(int64_t ns, std::string& out) {
  std::array<char, 32> text;
  char* end = text.data();
  if (ns < 0) *end++ = '-';
  const uint64_t size = ns < 0 ? -static_cast<uint64_t>(ns) : ns;
  end = std::to_chars(end, text.end(), size / 1000).ptr;
  // The leading 1 keeps the zeros of the fraction, and gives way to the point.
  char* const point = end;
  end = std::to_chars(end, text.end(), 1000 + size % 1000).ptr;
  *point = '.';
  out.append(text.data(), end);
}

std::string_view CategoryOf(const model::Name& name) {
  switch (name.kind) {
    case model::NameKind::kKernel:
      return category::kKernel;
    case model::NameKind::kCopy:
      return category::kCopy;
    case model::NameKind::kMemset:
      return category::kMemset;
    default:
      return model::OriginName(name.origin);
  }
}

}  // namespace

class ChromeTrace::ProcessWriter {
 public:
  ProcessWriter(ChromeTrace& trace, const model::Process& process) : trace_(trace) {
    // Containers, and hosts, have the same pids.
    int64_t pid = process.pid;
    if (pid <= 0 || pid >= kFirstMadeUpId || !trace.pids_.insert(pid).second) {
      pid = kFirstMadeUpId + static_cast<int64_t>(trace.processes_.size());
    }
    pid_ = absl::StrCat(",\"pid\":", pid, ",\"tid\":");
    const model::Scope& scope = process.scope;
    std::string name = scope.job;
    if (scope.rank) absl::StrAppend(&name, " rank ", *scope.rank);
    if (process.program != scope.job) absl::StrAppend(&name, " (", process.program, ")");
    Metadata(
        "process_name", 0,
        absl::StrCat("\"name\":", JsonString(name), ",\"program\":", JsonString(process.program),
                     ",\"run\":", JsonString(scope.run), ",\"host\":", JsonString(scope.host),
                     scope.rank ? absl::StrCat(",\"rank\":", *scope.rank) : ""));
  }

  // Ids mean other names in another recording of the process.
  void Use(const Timeline& timeline) {
    timeline_ = &timeline;
    if (std::exchange(key_, timeline.key) == timeline.key) return;
    heads_.clear();
    dag_heads_.clear();
  }

  void AddChunk(const Chunk& chunk) {
    const TraceWindow& window = trace_.window_;
    for (const auto& [tid, name] : chunk.thread_names()) NameThread(tid, name);
    chunk.ForEachSpan(window.since_ns, nullptr, [&](const Span& span) {
      if (window.Touches(span.start_ns, span.duration_ns)) AddSpan(span);
    });
    for (const model::StepEvent& step : chunk.steps()) {
      if (window.Touches(step.start_ns, step.duration_ns)) AddStep(step);
    }
    for (const model::ValueEvent& value : chunk.values()) {
      if (window.Touches(value.time_ns, 0)) AddValue(value);
    }
    for (const model::DagRunEvent& run : chunk.dag_runs()) {
      if (window.Touches(run.start_ns, run.duration_ns)) AddDagRun(run);
    }
    for (const model::GpuEvent& work : chunk.gpu()) {
      if (window.Touches(work.start_ns, work.duration_ns)) AddGpuWork(work);
    }
  }

  void AddOpenSpans(const model::Thread& thread) {
    NameThread(thread.tid, thread.name);
    for (const model::OpenSpan& span : thread.open_spans) {
      if (span.start_ns >= trace_.window_.until_ns) continue;
      Begin(HeadOf(span.name), 'B', thread.tid, span.start_ns) += '}';
    }
  }

 private:
  // Viewers draw only nested events on one row, so events that overlap get rows of their own.
  struct Row {
    int64_t tid;
    int64_t busy_until_ns;
  };

  const std::string& HeadOf(model::NameId id) {
    if (id >= heads_.size()) heads_.resize(timeline_->names.size());
    if (heads_[id].empty()) {
      heads_[id] = EventHead(timeline_->names[id].text, CategoryOf(timeline_->names[id]));
    }
    return heads_[id];
  }

  std::string& Begin(const std::string& head, char phase, int64_t tid, int64_t time_ns) {
    std::string& out = trace_.NextEvent();
    absl::StrAppend(&out, head, ",\"ph\":\"", absl::string_view(&phase, 1), "\"", pid_, tid,
                    ",\"ts\":");
    AppendMicroseconds(time_ns - trace_.base_ns_, out);
    return out;
  }

  void Slice(const std::string& head, int64_t tid, int64_t start_ns, int64_t duration_ns,
             std::string_view args = {}) {
    std::string& out = Begin(head, 'X', tid, start_ns);
    AppendMicroseconds(duration_ns, out.append(",\"dur\":"));
    if (!args.empty()) out.append(",\"args\":{").append(args) += '}';
    out += '}';
  }

  void Metadata(std::string_view name, int64_t tid, const std::string& args) {
    absl::StrAppend(&Begin(EventHead(name, "__metadata"), 'M', tid, trace_.base_ns_), ",\"args\":{",
                    args, "}}");
  }

  void NameThread(int64_t tid, const std::string& name) {
    const auto [entry, added] = thread_names_.try_emplace(tid);
    if (!added && (name.empty() || entry->second == name)) return;
    entry->second = name.empty() ? absl::StrCat("thread ", tid) : name;
    Metadata("thread_name", tid, "\"name\":" + JsonString(entry->second));
  }

  int64_t RowIn(const std::string& lane, int64_t start_ns, int64_t duration_ns) {
    std::vector<Row>& rows = lanes_[lane];
    auto row = std::ranges::find_if(rows, [&](Row& row) { return row.busy_until_ns <= start_ns; });
    if (row == rows.end() && rows.size() == kMostRowsPerLane) {
      row = std::ranges::min_element(rows, {}, &Row::busy_until_ns);
    } else if (row == rows.end()) {
      row = rows.insert(row, {next_tid_++, kBeforeAll});
      NameThread(row->tid, rows.size() == 1 ? lane : absl::StrCat(lane, " #", rows.size()));
    }
    row->busy_until_ns = std::max(row->busy_until_ns, start_ns + duration_ns);
    return row->tid;
  }

  void AddSpan(const Span& span) {
    ++trace_.events_;
    if (!span.detached) {
      Slice(HeadOf(span.name), span.tid, span.start_ns, span.duration_ns);
      return;
    }
    const int64_t tid = RowIn("timed elsewhere", span.start_ns, span.duration_ns);
    Slice(HeadOf(span.name), tid, span.start_ns, span.duration_ns, "\"detached\":1");
  }

  void AddStep(model::StepEvent step) {
    ++trace_.events_;
    // A step begins as the last one ends, but their times are rounded one by one.
    constexpr int64_t kRoundingNs = 1000;
    if (step.start_ns < step_end_ns_ && step.start_ns + kRoundingNs > step_end_ns_) {
      step.start_ns = step_end_ns_;
    }
    step_end_ns_ = step.start_ns + step.duration_ns;
    Slice(EventHead(absl::StrCat("Step ", step.number), category::kStep),
          RowIn("steps", step.start_ns, step.duration_ns), step.start_ns, step.duration_ns,
          absl::StrCat("\"step\":", step.number, step.sampled ? "" : ",\"sampled_out\":1",
                       step.unusual ? ",\"unusual\":1" : ""));
  }

  void AddValue(const model::ValueEvent& value) {
    // These are the CUDA collector's signals to its reducer.
    if (timeline_->names[value.name].origin == model::Origin::kCuda) return;
    ++trace_.events_;
    std::array<char, 32> text;
    char* const end = std::to_chars(text.begin(), text.end(), value.value).ptr;
    Begin(HeadOf(value.name), 'C', 0, value.time_ns)
        .append(",\"args\":{\"value\":")
        .append(text.data(), end)
        .append("}}");
  }

  void AddDagRun(const model::DagRunEvent& run) {
    trace_.events_ += 1 + run.ops.size();
    const model::Dag& dag = *timeline_->dags[run.dag];
    std::vector<std::string>& heads = dag_heads_[run.dag];
    for (auto id = static_cast<uint32_t>(heads.size()); id < dag.ops.size(); ++id) {
      const std::string type = model::DagOpType(dag.ops[id].type, dag.ops[id].engine);
      heads.push_back(EventHead(model::DagOpName(dag.name, id, type), category::kDag));
    }
    Slice(EventHead(dag.name, category::kDag),
          RowIn(dag.name + " runs", run.start_ns, run.duration_ns), run.start_ns, run.duration_ns);

    std::vector<std::pair<int64_t, size_t>> by_start;
    by_start.reserve(run.ops.size());
    for (size_t id = 0; id < run.ops.size(); ++id) by_start.emplace_back(run.ops[id].start_ns, id);
    std::ranges::sort(by_start);
    const std::string lane = dag.name + " operators";
    for (const auto& [start_ns, id] : by_start) {
      const int64_t duration_ns = run.ops[id].duration_ns;
      Slice(heads[id], RowIn(lane, start_ns, duration_ns), start_ns, duration_ns);
    }
  }

  void AddGpuWork(const model::GpuEvent& work) {
    ++trace_.events_;
    const int64_t tid = RowIn(absl::StrCat("GPU ", work.device, " stream ", work.stream),
                              work.start_ns, work.duration_ns);
    const std::string correlation = absl::StrCat("\"correlation\":", work.correlation_id);
    const std::string size =
        timeline_->names[work.name].kind == model::NameKind::kKernel
            ? absl::StrCat("\"grid\":[", absl::StrJoin(work.grid, ","), "],\"block\":[",
                           absl::StrJoin(work.block, ","), "]")
            : absl::StrCat("\"bytes\":", work.bytes);
    Slice(HeadOf(work.name), tid, work.start_ns, work.duration_ns,
          absl::StrCat("\"device\":", work.device, ",\"stream\":", work.stream, ",", correlation,
                       ",", size));
    if (work.launch_tid == 0 || work.launch_ns < trace_.base_ns_) return;

    // An arrow needs a slice to start from. A CUDA graph's kernels share one.
    NameThread(work.launch_tid, "");
    if (std::exchange(last_launch_ns_, work.launch_ns) != work.launch_ns) {
      Slice(launch_head_, work.launch_tid, work.launch_ns, 1, correlation);
    }
    const uint64_t flow = ++trace_.flows_;
    absl::StrAppend(&Begin(launch_head_, 's', work.launch_tid, work.launch_ns), ",\"id\":", flow,
                    "}");
    absl::StrAppend(&Begin(launch_head_, 'f', tid, work.start_ns), ",\"id\":", flow,
                    ",\"bp\":\"e\"}");
  }

  ChromeTrace& trace_;
  // From the key "pid" to the key "tid".
  std::string pid_;
  const Timeline* timeline_ = nullptr;
  std::string key_;
  std::vector<std::string> heads_;
  absl::flat_hash_map<model::DagId, std::vector<std::string>> dag_heads_;
  const std::string launch_head_ = EventHead("launch", category::kLaunch);
  absl::flat_hash_map<int64_t, std::string> thread_names_;
  absl::flat_hash_map<std::string, std::vector<Row>> lanes_;
  int64_t next_tid_ = kFirstMadeUpId;
  int64_t last_launch_ns_ = kBeforeAll;
  int64_t step_end_ns_ = kBeforeAll;
};

int64_t FirstStartNs(const Timeline& timeline, const TraceWindow& window) {
  int64_t first_ns = INT64_MAX;
  const auto see = [&](int64_t start_ns, int64_t duration_ns) {
    if (window.Touches(start_ns, duration_ns)) first_ns = std::min(first_ns, start_ns);
  };
  const auto see_lasting = [&](const auto& event) { see(event.start_ns, event.duration_ns); };
  for (const auto& chunk : timeline.chunks) {
    chunk->ForEachSpan(window.since_ns, nullptr, see_lasting);
    std::ranges::for_each(chunk->steps(), see_lasting);
    for (const model::ValueEvent& value : chunk->values()) see(value.time_ns, 0);
    for (const model::DagRunEvent& run : chunk->dag_runs()) {
      const int64_t end_ns = run.start_ns + run.duration_ns;
      see_lasting(run);
      for (const model::DagRunEvent::Op& op : run.ops) see(op.start_ns, end_ns - op.start_ns);
    }
    for (const model::GpuEvent& work : chunk->gpu()) {
      see_lasting(work);
      if (work.launch_tid == 0) continue;
      see(work.launch_ns, work.start_ns + work.duration_ns - work.launch_ns);
    }
  }
  for (const model::Thread& thread : timeline.busy_threads) {
    first_ns = std::min(first_ns, thread.open_spans.front().start_ns);
  }
  return first_ns;
}

ChromeTrace::ChromeTrace(int64_t base_ns, TraceWindow window, Sink sink)
    : base_ns_(base_ns),
      window_(window),
      sink_(std::move(sink)),
      out_(absl::StrCat("{\"displayTimeUnit\":\"ns\",\"baseTimeNanoseconds\":", base_ns,
                        ",\"traceEvents\":[")) {}

ChromeTrace::~ChromeTrace() = default;

void ChromeTrace::AddEvents(const Timeline& timeline) {
  for (const auto& chunk : timeline.chunks) {
    if (!abandoned_ && chunk->last_ns() >= window_.since_ns) WriterOf(timeline).AddChunk(*chunk);
  }
}

void ChromeTrace::AddOpenSpans(const Timeline& timeline) {
  for (const model::Thread& thread : timeline.busy_threads) WriterOf(timeline).AddOpenSpans(thread);
}

void ChromeTrace::Finish() {
  out_ += "\n]}\n";
  abandoned_ = abandoned_ || !sink_(std::move(out_));
}

ChromeTrace::ProcessWriter& ChromeTrace::WriterOf(const Timeline& timeline) {
  auto& writer = processes_[{timeline.process.scope.host, timeline.process.id}];
  if (writer == nullptr) writer = std::make_unique<ProcessWriter>(*this, timeline.process);
  writer->Use(timeline);
  return *writer;
}

std::string& ChromeTrace::NextEvent() {
  if (out_.size() >= kTracePieceBytes) {
    abandoned_ = abandoned_ || !sink_(std::move(out_));
    out_ = {};
    out_.reserve(kTracePieceBytes + kTracePieceBytes / 8);
  }
  return out_ += std::exchange(first_event_, false) ? "\n" : ",\n";
}

}  // namespace ringside::recorder
