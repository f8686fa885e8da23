// Cuts an answer into pages, and keeps those that are yet to be fetched.
#pragma once

#include <absl/status/status.h>

#include <chrono>
#include <cstddef>
#include <list>
#include <mutex>
#include <string>
#include <vector>

#include "daemon/model/caller.h"

namespace google::protobuf {
class Message;
}

namespace ringside::api {

// Works on any response with a ringside.v1.Page named `page`. Its lists are spread over the pages,
// and its other fields are on each. Computing an answer once keeps it consistent while data
// arrives, and its cost linear. Thread-safe.
class Pager {
 public:
  // Leaves room, below the 4 MiB that gRPC clients accept, for what every page repeats.
  static constexpr size_t kPageBytes = size_t{3} << 20;
  // Past this, a user's oldest answers are forgotten early. The newest never is.
  static constexpr size_t kBytesPerUser = size_t{256} << 20;
  static constexpr size_t kAnswersPerUser = 256;
  static constexpr std::chrono::minutes kLifetime{5};

  // Leaves the first page in `response`. `page_size` bounds the rows of its first field; 0 does
  // not.
  void Begin(const model::Caller& caller, size_t page_size, google::protobuf::Message& response);

  absl::Status Continue(const model::Caller& caller, const std::string& token,
                        google::protobuf::Message& response);

  void ForgetExpired();

 private:
  struct Page {
    std::string rows;
    std::string continued_list;
  };
  struct Answer {
    std::string id;
    model::Caller caller;
    std::string type;
    std::chrono::steady_clock::time_point expires;
    std::string common;
    std::vector<Page> pages;
    size_t size_bytes = 0;
  };

  static void Cut(const google::protobuf::Message& response, size_t page_size, Answer& answer);
  static void Show(const Answer& answer, size_t index, google::protobuf::Message& response);

  std::mutex mu_;
  // The newest first. Guarded by mu_.
  std::list<Answer> answers_;
};

}  // namespace ringside::api
