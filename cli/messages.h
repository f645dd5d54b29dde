// Small steps in making requests and reading replies.
#pragma once

#include "record/key.h"
#include "service/wire/wire.h"

namespace perigee {

template <typename Request>
Request RequestFor(const SetName& set) {
  Request request;
  request.set_namespace_(set.ns);
  request.set_set(set.set);
  return request;
}

template <typename Request>
Request RequestFor(const SetName& set, ValueView key) {
  auto request = RequestFor<Request>(set);
  WriteKey(key, *request.mutable_key());
  return request;
}

inline Value KeyOf(const v1::Key& key) {
  ValueWriter value;
  ReadKey(key, value);
  return Value(value.view());
}

// A map, in whichever format the reply has it.
inline absl::StatusOr<Value> BinsOf(const v1::Record& record) {
  ValueWriter bins;
  RETURN_IF_ERROR(ReadBins(record, bins));
  return Value(bins.view());
}

}  // namespace perigee
