// Whole answers from a daemon that sends them in pages.
#pragma once

#include "daemon/cli/connection.h"

namespace ringside::v1 {
class Coverage;
class Page;
class Selection;
}  // namespace ringside::v1

namespace ringside::cli {

// The parts that every query's request and response have.
v1::Selection& SelectionOf(google::protobuf::Message& request);
const v1::Coverage& CoverageOf(const google::protobuf::Message& response);
const v1::Page& PageOf(const google::protobuf::Message& response);

// Asks for page after page, and joins them.
void CallForAll(const Connection& connection, const google::protobuf::Message& request,
                google::protobuf::Message& response);

template <typename Response>
Response CallForAll(const Connection& connection, const google::protobuf::Message& request) {
  Response response;
  CallForAll(connection, request, response);
  return response;
}

}  // namespace ringside::cli
