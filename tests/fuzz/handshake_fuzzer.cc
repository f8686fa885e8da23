// Sends the gate any bytes with any descriptors, in any pieces, over a real socket.

#include <fuzzer/FuzzedDataProvider.h>
#include <spdlog/spdlog.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "daemon/ingest/gate.h"
#include "daemon/ingest/handshake.h"
#include "tests/ingest/test_region.h"

namespace ringside::ingest {
namespace {

// `bytes`, with as many of them changed as the input says.
std::string Mangled(std::string bytes, FuzzedDataProvider& input) {
  for (int edits = input.ConsumeIntegral<uint8_t>() % 4; edits > 1; --edits) {
    bytes[input.ConsumeIntegral<uint8_t>() % bytes.size()] = input.ConsumeIntegral<char>();
  }
  return bytes;
}

model::UniqueFd AnyDescriptor(FuzzedDataProvider& input) {
  constexpr int kSound = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
  const auto how = input.ConsumeIntegral<uint8_t>();
  if (how % 8 == 7) return model::UniqueFd(eventfd(0, 0));
  model::UniqueFd fd(memfd_create("fuzz", MFD_ALLOW_SEALING));
  const int64_t size = how % 8 == 6   ? input.ConsumeIntegral<uint32_t>()
                       : how % 8 == 5 ? int64_t{1} << input.ConsumeIntegralInRange(0, 40)
                                      : layout::kMinRegionBytes;
  const std::string header = Mangled(BytesOf(layout::kMagic, layout::kVersion, 0), input);
  if (write(fd.get(), header.data(), header.size()) < 0 || ftruncate(fd.get(), size) != 0) abort();
  fcntl(fd.get(), F_ADD_SEALS, how % 8 == 4 ? how / 8 : kSound);
  return fd;
}

void SendPiece(int socket, FuzzedDataProvider& input) {
  std::string bytes = Mangled(BytesOf(layout::Hello{layout::kMagic, layout::kVersion, 1}), input);
  const auto how = input.ConsumeIntegral<uint8_t>();
  if (how % 4 == 3) bytes.resize(input.ConsumeIntegral<uint8_t>());
  std::vector<model::UniqueFd> fds(how / 4 % 4 == 3 ? how / 64 : 1);
  for (model::UniqueFd& fd : fds) fd = AnyDescriptor(input);

  iovec data = {bytes.data(), bytes.size()};
  alignas(cmsghdr) std::array<char, CMSG_SPACE(4 * sizeof(int))> control = {};
  msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
  if (!fds.empty()) {
    message.msg_control = control.data();
    message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
    cmsghdr* rights = CMSG_FIRSTHDR(&message);
    *rights = {CMSG_LEN(fds.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    for (size_t i = 0; i < fds.size(); ++i) {
      const int number = fds[i].get();
      std::memcpy(CMSG_DATA(rights) + (i * sizeof(int)), &number, sizeof(int));
    }
  }
  sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// What the gate lets through can be read from end to end, and can never shrink.
void CheckAdmitted(const Delivery& delivery) {
  delivery.region->Reach();
  if (delivery.region->header().magic != layout::kMagic ||
      ftruncate(delivery.memory.get(), 0) == 0) {
    abort();
  }
  ReceiveWakeups(delivery.socket.get(), delivery.account.closer);
}

void CheckArrivals(Gate& gate) {
  while (gate.has_arrivals()) {
    if (const std::optional<Delivery> delivery = gate.Next()) CheckAdmitted(*delivery);
  }
}

void FuzzHandshake(FuzzedDataProvider input) {
  // Binding no name picks an unused abstract one.
  model::UniqueFd listener(socket(AF_UNIX, SOCK_STREAM, 0));
  sockaddr_un address = {AF_UNIX};
  auto* name = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof(address);
  if (bind(listener.get(), name, sizeof(sa_family_t)) != 0 || listen(listener.get(), 8) != 0 ||
      getsockname(listener.get(), name, &size) != 0) {
    abort();
  }
  DescriptorKeeper keeper{.keep = [](const std::string&, int) {},
                          .release = [](const std::string&) {}};
  if (input.ConsumeBool()) {
    keeper.kept.push_back({input.ConsumeRandomLengthString(12), AnyDescriptor(input)});
  }
  Gate gate(std::move(listener), /*path=*/"", {.connections = 1}, std::move(keeper), [] {});

  std::array<model::UniqueFd, 3> peers;
  for (int turn = 0; turn < 6 && input.remaining_bytes() > 0; ++turn) {
    const auto how = input.ConsumeIntegral<uint8_t>();
    model::UniqueFd& peer = peers[how % peers.size()];
    if (!peer.valid() || (how & 16) != 0) {
      peer = model::UniqueFd(socket(AF_UNIX, SOCK_STREAM, 0));
      if (connect(peer.get(), name, size) != 0) abort();
    }
    if ((how & 32) == 0) SendPiece(peer.get(), input);
    if ((how & 64) == 0) gate.CatchUp();
    if ((how & 128) == 0) CheckArrivals(gate);
  }
  peers = {};
  gate.CatchUp();
  CheckArrivals(gate);
  for (const auto& [uid, account] : gate.accounts()) {
    if (account.places.used != 0 || account.mapped_bytes.used != 0) abort();
  }
}

}  // namespace
}  // namespace ringside::ingest

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  spdlog::set_level(spdlog::level::off);
  ringside::ingest::FuzzHandshake({data, size});
  return 0;
}
