#pragma once

#include <optional>
#include <string_view>

#include "record/value.h"

namespace perigee::fuzz {

// What record/msgpack.h says that `packed` means, by way of msgpack-c's parser. Nothing if it is to
// be refused.
std::optional<Value> ModelMsgpack(std::string_view packed);

}  // namespace perigee::fuzz
