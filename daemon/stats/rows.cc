#include "daemon/stats/rows.h"

#include <string>
#include <utility>

namespace ringside::stats {

model::Aggregate& AddRow(model::Update& update, std::string_view kind, std::string_view name,
                         std::string_view measure, model::Attributes attributes) {
  model::Row& row = update.rows.emplace_back();
  row.kind = kind;
  row.name = name;
  row.measure = measure;
  row.attributes = std::move(attributes);
  row.aggregate.SeenAt(update.time_ns);
  return row.aggregate;
}

model::Aggregate& AddSpanRow(model::Update& update, const model::Name& name,
                             std::string_view measure) {
  model::Attributes attributes;
  if (name.origin != model::Origin::kUser) {
    attributes.emplace_back(model::attribute::kOrigin, model::OriginName(name.origin));
  }
  return AddRow(update, model::kind::kSpan, name.text, measure, std::move(attributes));
}

void CountedSeries::MoveTo(model::Aggregate& aggregate) {
  aggregate.count = std::exchange(count, 0);
  aggregate.sum = std::exchange(sum, {});
  aggregate.recorded = recorded.Take();
}

}  // namespace ringside::stats
