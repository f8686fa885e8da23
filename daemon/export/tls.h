// Mutual TLS for the daemon's ends of gRPC over TCP.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <optional>
#include <string>

namespace grpc {
class Channel;
class ServerCredentials;
}  // namespace grpc

namespace ringside::exporting {

// PEM files.
struct TlsFiles {
  std::filesystem::path cert;
  std::filesystem::path key;
  std::filesystem::path ca;
};

// Absent for plain text.
using Security = std::optional<TlsFiles>;

// Names the file that is missing or malformed, or a key that is not the certificate's.
absl::Status CheckTlsFiles(const TlsFiles& files);

// Demands a certificate of every client. New connections use the files as they were a second ago.
std::shared_ptr<grpc::ServerCredentials> ServerCredentialsFor(const Security& security);

// The way to one server. Not thread-safe.
class Link {
 public:
  Link(std::string address, Security security);

  // A new one if the TLS files have changed.
  absl::StatusOr<std::shared_ptr<grpc::Channel>> Channel();

  // After a failure. The next call then really connects, and looks up the name afresh, instead of
  // waiting out gRPC's own backoff on top of ours.
  void Reset() { channel_ = nullptr; }

 private:
  const std::string address_;
  const Security security_;
  // What the files held when the channel was made.
  std::string pems_;
  std::shared_ptr<grpc::Channel> channel_;
};

}  // namespace ringside::exporting
