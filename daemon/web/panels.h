// What the page asks, as calls of the gRPC API. page/src/data.ts is the other side.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ringside/v1/common.pb.h"

namespace ringside::web {

// How to reach the daemon, as the user who runs the command. Failures throw.
struct Backend {
  using Message = google::protobuf::Message;

  // Fills the whole answer of a query.
  std::function<void(const Message& request, Message& response)> query;
  // Joins the pieces of a file that the daemon streams.
  std::function<std::string(const Message& request)> download;
  std::function<std::string(const Message&)> to_json;
  // From the command line; narrows all that the page shows.
  v1::Filter filter;
};

// The panel's name; the user, job and id of the run that it shows, or three empty texts; and then
// the panel's own details, such as a hash.
using Question = std::vector<std::string>;

// Joins a question's parts. No name holds it.
inline constexpr char kSeparator = '\0';

// The backend's filter, narrowed to the question's run if it has one.
v1::Filter FilterOf(const Backend& backend, const Question& question);

std::string JsonText(const Backend& backend, const std::string& text);

// JSON: {"answer": ...} or {"error": "..."}.
std::string Reply(const Backend& backend, const Question& question);

}  // namespace ringside::web
