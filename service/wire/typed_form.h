// The typed form of collections and bins, serialised without a message for each element.
//
// It goes among the unknown fields of `out`, under the number of the field that it belongs in.
// `out` then serialises as if that field were set, but only a parsed copy shows it.
#pragma once

#include "perigee/v1/value.pb.h"
#include "record/value.h"

namespace perigee {

// A scalar is set as usual.
void WriteTyped(ValueView value, v1::Value& out);
void WriteTypedBins(const MapView& bins, v1::Record& out);

}  // namespace perigee
