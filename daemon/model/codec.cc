#include "daemon/model/codec.h"

#include <algorithm>
#include <cmath>

#include "daemon/model/status_macros.h"
#include "ringside/v1/model.pb.h"

namespace ringside::model {
namespace {

absl::StatusOr<Distribution> DecodeDistribution(const v1::Aggregate& message) {
  if (message.bucket_steps_size() != message.bucket_counts_size()) {
    return absl::InvalidArgumentError("a histogram has more buckets than counts, or fewer");
  }
  Distribution recorded{.min = message.min(), .max = message.max()};
  int64_t index = 0;
  for (int i = 0; i < message.bucket_steps_size(); ++i) {
    index += message.bucket_steps(i);
    if ((i > 0 && message.bucket_steps(i) <= 0) || std::abs(index) > Histogram::kMaxIndex ||
        __builtin_add_overflow(recorded.count, message.bucket_counts(i), &recorded.count)) {
      return absl::InvalidArgumentError("a histogram's buckets are out of order or range");
    }
    recorded.histogram.Add(static_cast<int32_t>(index), message.bucket_counts(i));
  }
  if (recorded.count != message.recorded() || !(recorded.min <= recorded.max)) {
    return absl::InvalidArgumentError("a histogram does not fit its count or bounds");
  }
  if (recorded.count == 0) return Distribution{};
  recorded.mean = message.mean();
  recorded.m2 = message.m2();
  return recorded;
}

absl::StatusOr<Row> DecodeRow(const v1::Row& message) {
  Row row{.kind = message.kind(),
          .name = message.name(),
          .measure = message.measure(),
          .permanent = message.permanent(),
          .host_only = message.host_only()};
  for (const v1::Attribute& attribute : message.attributes()) {
    row.attributes.emplace_back(attribute.key(), attribute.value());
  }
  std::ranges::sort(row.attributes);
  RINGSIDE_ASSIGN_OR_RETURN(row.aggregate, Decode(message.aggregate()));
  return row;
}

}  // namespace

void Encode(const Aggregate& aggregate, v1::Aggregate& message) {
  message.set_count(aggregate.count);
  message.set_sum(aggregate.sum.rounded);
  message.set_sum_error(aggregate.sum.error);
  message.set_first_seen_ns(aggregate.first_seen_ns);
  message.set_last_seen_ns(aggregate.last_seen_ns);
  const Distribution& recorded = aggregate.recorded;
  message.set_recorded(recorded.count);
  message.set_min(recorded.min);
  message.set_max(recorded.max);
  message.set_mean(recorded.mean);
  message.set_m2(recorded.m2);
  int32_t previous = 0;
  for (const Histogram::Bucket& bucket : recorded.histogram.buckets()) {
    message.add_bucket_steps(bucket.index - std::exchange(previous, bucket.index));
    message.add_bucket_counts(bucket.count);
  }
  message.set_sampled_out(aggregate.missing.sampled_out);
  message.set_dropped(aggregate.missing.dropped);
  message.set_refused(aggregate.missing.refused);
}

void Encode(const Scope& scope, v1::Scope& message) {
  message.set_owner(scope.owner);
  message.set_host(scope.host);
  message.set_job(scope.job);
  message.set_run(scope.run);
  if (scope.rank) message.set_rank(*scope.rank);
}

void Encode(const Row& row, v1::Row& message) {
  message.set_kind(row.kind);
  message.set_name(row.name);
  message.set_measure(row.measure);
  for (const auto& [key, value] : row.attributes) {
    v1::Attribute& attribute = *message.add_attributes();
    attribute.set_key(key);
    attribute.set_value(value);
  }
  Encode(row.aggregate, *message.mutable_aggregate());
  message.set_permanent(row.permanent);
  message.set_host_only(row.host_only);
}

void Encode(const Definition& definition, v1::Definition& message) {
  message.set_hash(definition.hash);
  message.set_content(definition.content);
  message.set_host_only(definition.host_only);
}

void Encode(const State& state, v1::State& message) {
  message.set_kind(state.kind);
  message.set_key(state.key);
  message.set_content(state.content);
  message.set_host_only(state.host_only);
}

void Encode(const Update& update, v1::Update& message) {
  Encode(update.scope, *message.mutable_scope());
  message.set_time_ns(update.time_ns);
  for (const Row& row : update.rows) Encode(row, *message.add_rows());
  for (const Definition& definition : update.definitions) {
    Encode(definition, *message.add_definitions());
  }
  for (const State& state : update.states) Encode(state, *message.add_states());
}

absl::StatusOr<Aggregate> Decode(const v1::Aggregate& message) {
  Aggregate aggregate{.count = message.count(),
                      .sum = {message.sum(), message.sum_error()},
                      .first_seen_ns = message.first_seen_ns(),
                      .last_seen_ns = message.last_seen_ns(),
                      .missing = {message.sampled_out(), message.dropped(), message.refused()}};
  RINGSIDE_ASSIGN_OR_RETURN(aggregate.recorded, DecodeDistribution(message));
  return aggregate;
}

Scope Decode(const v1::Scope& message) {
  Scope scope{message.owner(), message.host(), message.job(), message.run()};
  if (message.has_rank()) scope.rank = message.rank();
  return scope;
}

absl::StatusOr<Update> Decode(const v1::Update& message) {
  Update update{.scope = Decode(message.scope()), .time_ns = message.time_ns()};
  update.rows.reserve(message.rows_size());
  for (const v1::Row& row : message.rows()) {
    RINGSIDE_ASSIGN_OR_RETURN(update.rows.emplace_back(), DecodeRow(row));
  }
  for (const v1::Definition& definition : message.definitions()) {
    update.definitions.push_back({definition.hash(), definition.content(), definition.host_only()});
  }
  for (const v1::State& state : message.states()) {
    update.states.push_back({state.kind(), state.key(), state.content(), state.host_only()});
  }
  return update;
}

}  // namespace ringside::model
