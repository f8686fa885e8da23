// What the reducers make and the store keeps. Store, roll-up, forwarding and export treat kinds and
// measures as plain text, so a new kind adds no table and no message.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "daemon/model/aggregate.h"
#include "daemon/model/scope.h"

namespace ringside::model {

// What to add to one series of a scope. Kind, name, measure and attributes are its key.
struct Row {
  std::string kind;
  std::string name;
  std::string measure;
  Attributes attributes;
  Aggregate aggregate;
  // Retention may coarsen it, but never deletes it.
  bool permanent = false;
  // Holds source text or metadata values: forwarded and exported only if the operator opts in.
  bool host_only = false;
};

// Immutable structure, such as a DAG's edges or a graph's text. It belongs to the scope's owner,
// and lives as long as a scope that stored it.
struct Definition {
  // From HashOf.
  std::string hash;
  std::string content;
  bool host_only = false;
};

// The latest state of something, such as a process. It replaces the owner's and host's earlier
// state of the same kind and key, also if that had another job, run or rank.
struct State {
  std::string kind;
  std::string key;
  std::string content;
  bool host_only = false;
};

// All that one scope gained at one time.
struct Update {
  Scope scope;
  // Nanoseconds since the Unix epoch: picks the rows' time bucket and orders states.
  int64_t time_ns = 0;
  std::vector<Row> rows;
  std::vector<Definition> definitions;
  std::vector<State> states;

  bool empty() const { return rows.empty() && definitions.empty() && states.empty(); }
};

}  // namespace ringside::model
