#include "daemon/cli/run_report.h"

#include <absl/strings/str_cat.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "daemon/cli/commands.h"
#include "daemon/cli/findings.h"
#include "daemon/cli/format.h"
#include "daemon/cli/query.h"
#include "ringside/v1/dags.pb.h"
#include "ringside/v1/kernels.pb.h"
#include "ringside/v1/runs.pb.h"
#include "ringside/v1/spans.pb.h"
#include "ringside/v1/steps.pb.h"
#include "ringside/v1/usage.pb.h"

namespace ringside::cli {
namespace {

constexpr int kReportFindings = 3;
constexpr uint32_t kReportSpans = 5;
constexpr uint32_t kReportKernels = 3;
constexpr uint32_t kReportDags = 2;
// For a log file, where kernel names would otherwise run to a thousand columns.
constexpr size_t kLogWidth = 120;

class RunQueries {
 public:
  RunQueries(const Connection& connection, const std::string& job, const std::string& run)
      : connection_(connection) {
    filter_.set_job(RepairedText(job));
    filter_.set_run(RepairedText(run));
  }

  template <typename Response, typename Request>
  Response Ask(Request request, uint32_t limit) const {
    *request.mutable_selection()->mutable_filter() = filter_;
    request.mutable_selection()->set_limit(limit);
    return CallForAll<Response>(connection_, request);
  }

 private:
  const Connection& connection_;
  v1::Filter filter_;
};

std::string Counted(uint64_t count, const std::string& one, const std::string& many) {
  return FormatCount(count) + " " + (count == 1 ? one : many);
}

std::string StepsLine(const v1::StepStats& steps) {
  std::string line = absl::StrCat(Counted(steps.time().count(), "step", "steps"), " of ",
                                  FormatDuration(steps.time().mean_ns()));
  if (steps.time().has_p99_ns()) {
    absl::StrAppend(&line, " (p99 ", FormatDuration(steps.time().p99_ns()), ")");
  }
  if (!steps.phases().empty()) absl::StrAppend(&line, ": ", PhasesText(steps));
  return line;
}

// The first of a command's tables, or an empty one in place of its note that there is nothing.
Table TopRows(Tables tables, const std::string& first_column) {
  Table table = std::move(tables.front());
  table.title.clear();
  table.notes.clear();
  table.columns.front() = first_column;
  return table;
}

}  // namespace

void PrintRunReport(const Connection& connection, const std::string& job, const std::string& run) {
  const RunQueries queries(connection, job, run);
  const auto runs = queries.Ask<v1::RunsResponse>(v1::RunsRequest(), 1);
  if (runs.runs().empty()) {
    std::cerr
        << "ringside: nothing was recorded; the command used no Ringside client, PyTorch, CUDA "
           "or NVTX, or `ringside doctor` tells why\n";
    return;
  }

  auto findings = queries.Ask<v1::FindingsResponse>(v1::FindingsRequest(), kReportFindings);
  Table head = FindingTable(findings.findings(), true);
  const auto usage = queries.Ask<v1::UsageResponse>(v1::UsageRequest(), 1);
  head.notes.insert(head.notes.begin(),
                    absl::StrCat("ringside: ", job, "@", run, ", ",
                                 Counted(runs.runs(0).process_count(), "process", "processes"),
                                 ", ", Counted(usage.page().total_rows(), "API", "APIs"), " used"));
  const auto steps = queries.Ask<v1::StepsResponse>(v1::StepsRequest(), 1);
  if (!steps.steps().empty()) head.notes.push_back(StepsLine(steps.steps(0)));
  const auto kernels = queries.Ask<v1::KernelsResponse>(v1::KernelsRequest(), kReportKernels);
  if (!kernels.devices().empty()) head.notes.push_back(DevicesLine(kernels));

  const auto spans = queries.Ask<v1::SpansResponse>(v1::SpansRequest(), kReportSpans);
  v1::DagsRequest dags_request;
  dags_request.set_op_limit(1);
  const auto dags = queries.Ask<v1::DagsResponse>(dags_request, kReportDags);

  Table foot;
  if (std::string missing = CoverageLine(spans.coverage()); !missing.empty()) {
    foot.notes.push_back(std::move(missing));
  }
  foot.notes.push_back("More: ringside spans|steps|kernels|dags|usage --run " + run);
  const size_t width = TerminalWidth(STDERR_FILENO);
  PrintTables(
      {head, TopRows(SpanTables(spans), "span"), TopRows(KernelTables(kernels, false), "kernel"),
       TopRows(DagTables(dags), "dag"), foot},
      width != 0 ? width : kLogWidth, std::cerr);
}

}  // namespace ringside::cli
