#include "client/torch/usage.h"

#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <ringside/ringside.hpp>
#include <string>

#include "client/linking/loaded_objects.h"
#include "client/torch/guarded.h"

namespace ringside::torch {
namespace {

using TextMap = std::map<std::string, std::string>;

// c10::DDPLoggingData.
struct DdpRecord {
  TextMap strings;
  std::map<std::string, int64_t> integers;
};

void LogFirstUse(const std::string& name) {
  // Our logger has replaced the one that prints these.
  const char* print = std::getenv("PYTORCH_API_USAGE_STDERR");
  if (print != nullptr && *print != '\0') {
    std::fprintf(stderr, "PYTORCH_API_USAGE %s\n", name.c_str());
  }
  ringside_log_usage_once(RINGSIDE_TEXT(name), nullptr, 0);
}

void LogUseWithMetadata(const std::string& name, const TextMap& metadata) {
  Guarded([&] {
    TextMap kept = metadata;
    // It is random, and would make each save a variant of its own.
    kept.erase("serialization_id");
    LogUsage(name, kept);
  });
}

void LogDdpConfiguration(const DdpRecord& record) {
  // Later records repeat the first, and add timings that the steps tell better.
  const auto iteration = record.integers.find("iteration");
  if (iteration != record.integers.end() && iteration->second != 0) return;
  Guarded([&] {
    TextMap configuration = record.strings;
    for (const auto& [key, number] : record.integers) configuration[key] = std::to_string(number);
    std::erase_if(configuration, [](const auto& entry) {
      const auto& [key, text] = entry;
      return text.empty() || text == "N/A" || key == "iteration" || key == "rank" ||
             key == "master_port";
    });
    LogUsage("torch.distributed.ddp.configuration", configuration);
  });
}

template <typename Signature>
bool SetLogger(void* library, const char* setter_name, Signature* logger) {
  void (*setter)(std::function<Signature>) = nullptr;
  if (!linking::Resolve(library, setter_name, setter)) return false;
  setter(logger);
  return true;
}

}  // namespace

bool AttachUsageLoggers(void* library) {
  SetLogger(library,
            "_ZN3c1025SetAPIUsageMetadataLoggerESt8functionIFvRKNSt7__cxx1112basic_stringIcSt11char"
            "_traitsIcESaIcEEERKSt3mapIS6_S6_St4lessIS6_ESaISt4pairIS7_S6_EEEEE",
            LogUseWithMetadata);
  // The name of DDP's setter does not tell which strings it has, so this one vouches for it.
  if (!SetLogger(
          library,
          "_ZN3c1017SetAPIUsageLoggerESt8functionIFvRKNSt7__cxx1112basic_stringIcSt11char_tra"
          "itsIcESaIcEEEEE",
          LogFirstUse)) {
    return false;
  }
  SetLogger(library, "_ZN3c1024SetPyTorchDDPUsageLoggerESt8functionIFvRKNS_14DDPLoggingDataEEE",
            LogDdpConfiguration);
  return true;
}

}  // namespace ringside::torch
