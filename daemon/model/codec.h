// The model as protobuf, for the store and for forwarding. Decoding trusts nothing.
#pragma once

#include <absl/status/statusor.h>

#include "daemon/model/update.h"

namespace ringside::v1 {
class Aggregate;
class Definition;
class Row;
class Scope;
class State;
class Update;
}  // namespace ringside::v1

namespace ringside::model {

// Each fills an empty message.
void Encode(const Aggregate& aggregate, v1::Aggregate& message);
void Encode(const Scope& scope, v1::Scope& message);
void Encode(const Row& row, v1::Row& message);
void Encode(const Definition& definition, v1::Definition& message);
void Encode(const State& state, v1::State& message);
void Encode(const Update& update, v1::Update& message);

absl::StatusOr<Aggregate> Decode(const v1::Aggregate& message);
Scope Decode(const v1::Scope& message);
absl::StatusOr<Update> Decode(const v1::Update& message);

}  // namespace ringside::model
