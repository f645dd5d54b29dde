#pragma once

#include "perigee/v1/transform.pb.h"
#include "runtime/jmespath/transform.h"

namespace perigee {

// `on_records` defines a record's variables, such as $key.
jmespath::TransformSpec FromWire(const v1::Transform& transform, bool on_records);

}  // namespace perigee
