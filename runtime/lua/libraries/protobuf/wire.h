// libprotobuf's parts of the wire format, for writer.cc and reader.cc.
#pragma once

#pragma push_macro("cast")  // They use a name that Lua defines.
#undef cast
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/wire_format_lite.h>
#pragma pop_macro("cast")

namespace perigee::lua {

using Wire = google::protobuf::internal::WireFormatLite;

// That of one value, not packed.
inline Wire::WireType WireTypeOf(const google::protobuf::FieldDescriptor& field) {
  return Wire::WireTypeForFieldType(static_cast<Wire::FieldType>(field.type()));
}

inline google::protobuf::io::CodedInputStream WireInput(std::string_view data) {
  return google::protobuf::io::CodedInputStream(reinterpret_cast<const uint8_t*>(data.data()),
                                                static_cast<int>(data.size()));
}

}  // namespace perigee::lua
