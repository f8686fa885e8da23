// Finds CUPTI at run time. The loaded library, not the build's, decides the layout of records.
#pragma once

#include <cupti.h>

#include <cstdint>
#include <stdexcept>
#include <string>
#include <vector>

namespace ringside::cuda {

// Why the collector stays off, as a sentence for users.
class StayOff : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

struct Cupti {
  // The copy that the process has or is likely to load, since it can use only one; else any that
  // suits a driver of this CUDA version. Throws StayOff.
  static Cupti Load(int driver_version);

  // Throws StayOff unless `result` is success.
  void Check(CUptiResult result, const char* what) const;

  // Such as "13.0.1".
  std::string version;
  // The calls that put work on a device, in rising order.
  std::vector<CUpti_CallbackId> driver_launches;
  std::vector<CUpti_CallbackId> runtime_launches;

  decltype(cuptiGetResultString)* get_result_string;
  decltype(cuptiGetTimestamp)* get_timestamp;
  decltype(cuptiSubscribe)* subscribe;
  decltype(cuptiUnsubscribe)* unsubscribe;
  decltype(cuptiGetThreadIdType)* get_thread_id_type;
  decltype(cuptiSetThreadIdType)* set_thread_id_type;
  decltype(cuptiActivitySetAttribute)* set_attribute;
  decltype(cuptiActivityRegisterCallbacks)* register_buffers;
  decltype(cuptiActivityRegisterTimestampCallback)* register_clock;
  decltype(cuptiActivityEnable)* enable;
  decltype(cuptiActivityDisable)* disable;
  decltype(cuptiActivityFlushAll)* flush;
  decltype(cuptiActivityGetNextRecord)* get_next_record;
  decltype(cuptiActivityGetNumDroppedRecords)* get_dropped;
  decltype(cuptiFinalize)* finalize;
  // Null before CUPTI 12.5.
  CUptiResult (*enable_driver_call)(CUpti_CallbackId, uint8_t);
};

}  // namespace ringside::cuda
