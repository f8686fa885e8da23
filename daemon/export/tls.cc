#include "daemon/export/tls.h"

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include <fstream>
#include <sstream>

#include "daemon/model/status_macros.h"

namespace ringside::exporting {
namespace {

absl::StatusOr<std::string> ReadPem(const std::filesystem::path& path) {
  const std::ifstream file(path);
  if (!file) return absl::ErrnoToStatus(errno, "cannot read " + path.string());
  std::ostringstream content;
  content << file.rdbuf();
  return content.str();
}

template <typename Object, typename Parse>
std::shared_ptr<Object> ParsePem(const std::string& pem, Parse parse, void (*free)(Object*)) {
  const std::unique_ptr<BIO, int (*)(BIO*)> input(
      BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())), BIO_free);
  // Without this, an encrypted key would prompt on the terminal.
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return {parse(input.get(), nullptr, no_password, nullptr), free};
}

// gRPC would accept bad files, and then fail every handshake with no word on why.
absl::StatusOr<grpc::SslCredentialsOptions> LoadTlsFiles(const TlsFiles& files) {
  grpc::SslCredentialsOptions pems;
  RINGSIDE_ASSIGN_OR_RETURN(pems.pem_cert_chain, ReadPem(files.cert));
  RINGSIDE_ASSIGN_OR_RETURN(pems.pem_private_key, ReadPem(files.key));
  RINGSIDE_ASSIGN_OR_RETURN(pems.pem_root_certs, ReadPem(files.ca));
  const auto cert = ParsePem(pems.pem_cert_chain, PEM_read_bio_X509, X509_free);
  const auto key = ParsePem(pems.pem_private_key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  const auto ca = ParsePem(pems.pem_root_certs, PEM_read_bio_X509, X509_free);
  const bool matches = cert && key && X509_check_private_key(cert.get(), key.get()) == 1;
  ERR_clear_error();

  const auto bad = [](const std::filesystem::path& file, const std::string& fault) {
    return absl::InvalidArgumentError(file.string() + " " + fault);
  };
  if (!cert || !ca) return bad(cert ? files.ca : files.cert, "is not a PEM certificate");
  if (!key) return bad(files.key, "is not an unencrypted PEM private key");
  if (!matches) return bad(files.key, "is not the key of " + files.cert.string());
  return pems;
}

}  // namespace

absl::Status CheckTlsFiles(const TlsFiles& files) { return LoadTlsFiles(files).status(); }

std::shared_ptr<grpc::ServerCredentials> ServerCredentialsFor(const Security& security) {
  if (!security) return grpc::InsecureServerCredentials();
  grpc::experimental::TlsServerCredentialsOptions options(
      std::make_shared<grpc::experimental::FileWatcherCertificateProvider>(
          security->key, security->cert, security->ca, /*refresh_interval_sec=*/1));
  options.watch_root_certs();
  options.watch_identity_key_cert_pairs();
  options.set_cert_request_type(GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  return grpc::experimental::TlsServerCredentials(options);
}

Link::Link(std::string address, Security security)
    : address_(std::move(address)), security_(std::move(security)) {}

absl::StatusOr<std::shared_ptr<grpc::Channel>> Link::Channel() {
  grpc::SslCredentialsOptions pems;
  if (security_) {
    RINGSIDE_ASSIGN_OR_RETURN(pems, LoadTlsFiles(*security_));
  }
  std::string joined = pems.pem_cert_chain + pems.pem_root_certs;
  if (channel_ && joined == pems_) return channel_;
  pems_ = std::move(joined);

  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  // A proxy that the environment names for downloads is not the way to a collector.
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Callers retry by themselves, so gRPC need not keep a copy of what was sent.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  channel_ = grpc::CreateCustomChannel(
      "dns:///" + address_,
      security_ ? grpc::SslCredentials(pems) : grpc::InsecureChannelCredentials(), arguments);
  return channel_;
}

}  // namespace ringside::exporting
