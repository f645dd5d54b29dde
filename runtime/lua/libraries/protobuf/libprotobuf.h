// libprotobuf's heavy headers, for schema.cc and text_format.cc. They use a name that Lua defines.
#pragma once

#pragma push_macro("cast")
#undef cast
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>
#include <google/protobuf/unknown_field_set.h>
#pragma pop_macro("cast")
