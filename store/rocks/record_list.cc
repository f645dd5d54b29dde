#include "store/rocks/record_list.h"

#include <lz4.h>

namespace perigee {

void PackList(std::string_view list, std::string& pack) {
  const auto size = static_cast<int32_t>(list.size());
  const int room = LZ4_compressBound(size);
  pack.resize(sizeof size + room);
  std::memcpy(pack.data(), &size, sizeof size);
  pack.resize(sizeof size + LZ4_compress_default(list.data(), &pack[sizeof size], size, room));
}

bool UnpackList(std::string_view pack, std::string& list) {
  constexpr int32_t kMaxListBytes = 1 << 20;  // Far more than is ever packed.
  int32_t size = 0;
  if (pack.size() < sizeof size) return false;
  std::memcpy(&size, pack.data(), sizeof size);
  pack.remove_prefix(sizeof size);
  if (size <= 0 || size > kMaxListBytes) return false;
  list.resize(size);
  return LZ4_decompress_safe(pack.data(), list.data(), static_cast<int>(pack.size()), size) == size;
}

}  // namespace perigee
