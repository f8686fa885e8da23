// Early returns for absl::Status, which abseil itself does not publish.
#pragma once

#include <absl/status/status.h>

#include <utility>

#define RINGSIDE_RETURN_IF_ERROR(expression) \
  if (absl::Status failure_ = (expression); !failure_.ok()) return failure_

// `target` may be a declaration.
#define RINGSIDE_ASSIGN_OR_RETURN(target, expression) \
  RINGSIDE_ASSIGN_THROUGH(RINGSIDE_RESULT_NAME(__LINE__), target, expression)

#define RINGSIDE_RESULT_NAME(line) RINGSIDE_RESULT_NAME_AT(line)
#define RINGSIDE_RESULT_NAME_AT(line) result_##line
// NOLINTBEGIN(bugprone-macro-parentheses): declarations cannot be in parentheses.
#define RINGSIDE_ASSIGN_THROUGH(result, target, expression) \
  auto result = (expression);                               \
  if (!result.ok()) return result.status();                 \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)
