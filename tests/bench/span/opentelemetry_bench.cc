// A span of OpenTelemetry C++, through its batch processor to an exporter that discards it.
// Usage: opentelemetry_bench ROUNDS
#include <opentelemetry/sdk/trace/batch_span_processor_factory.h>
#include <opentelemetry/sdk/trace/batch_span_processor_options.h>
#include <opentelemetry/sdk/trace/exporter.h>
#include <opentelemetry/sdk/trace/span_data.h>
#include <opentelemetry/sdk/trace/tracer_provider_factory.h>
#include <opentelemetry/trace/scope.h>

#include "tests/bench/span/rounds.h"

namespace {

namespace sdk = opentelemetry::sdk;

class Discard : public sdk::trace::SpanExporter {
 public:
  std::unique_ptr<sdk::trace::Recordable> MakeRecordable() noexcept override {
    return std::make_unique<sdk::trace::SpanData>();
  }
  sdk::common::ExportResult Export(
      const opentelemetry::nostd::span<std::unique_ptr<sdk::trace::Recordable>>& /*spans*/) noexcept
      override {
    return sdk::common::ExportResult::kSuccess;
  }
  bool ForceFlush(std::chrono::microseconds /*timeout*/) noexcept override { return true; }
  bool Shutdown(std::chrono::microseconds /*timeout*/) noexcept override { return true; }
};

}  // namespace

int main(int argc, char** argv) {
  constexpr int kIterations = 20'000;
  if (argc != 2) return 2;
  sdk::trace::BatchSpanProcessorOptions options;
  // Room for a whole round, so that no span is dropped.
  options.max_queue_size = 3 * kIterations;
  const auto provider = sdk::trace::TracerProviderFactory::Create(
      sdk::trace::BatchSpanProcessorFactory::Create(std::make_unique<Discard>(), options));
  const auto tracer = provider->GetTracer("bench");
  ringside::bench::Rounds rounds;
  rounds.Add("opentelemetry", kIterations,
             [&](int /*iteration*/) { tracer->StartSpan("literal")->End(); });
  // Only a span that is current becomes a parent, as each of Ringside's does.
  rounds.Add("opentelemetry_nested", kIterations, [&](int /*iteration*/) {
    const auto span = tracer->StartSpan("literal");
    const opentelemetry::trace::Scope current(span);
    span->End();
  });
  rounds.Run(std::stoi(argv[1]), [&] { provider->ForceFlush(); });
}
