// Runs of columns that many tables share. Those in which nothing is known are not shown.
#pragma once

#include <initializer_list>
#include <map>

#include "daemon/cli/table.h"

namespace ringside::v1 {
class Group;
class TimeStats;
}  // namespace ringside::v1

namespace ringside::cli {

using Columns = std::vector<std::string>;
using Cells = std::vector<Cell>;

Columns Join(std::initializer_list<Columns> parts);
Cells Join(std::initializer_list<Cells> parts);

Columns GroupColumns();
Cells GroupCells(const v1::Group& group);

// Count, total, mean, p50, p99 and max.
Columns TimeColumns();
Cells TimeCells(const v1::TimeStats& time);

// Just the rows of a command's first table, for a screen that shows several kinds.
Table TopRows(Tables tables, const std::string& first_column);

// "a=1, b=2", from any map of text.
template <typename Map>
std::string PairsText(const Map& pairs) {
  std::string text;
  for (const auto& [key, value] : std::map<std::string, std::string>(pairs.begin(), pairs.end())) {
    text.append(text.empty() ? "" : ", ").append(key).append("=").append(value);
  }
  return text;
}

}  // namespace ringside::cli
