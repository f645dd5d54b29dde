// Several records in one RocksDB value, which is part of the stored format. A list has for each its
// key's size (4 bytes), its stored form's size (4), and those two.
#pragma once

#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

namespace perigee {

struct ListedRecord {
  std::string_view key;
  std::string_view stored;
};

inline void AppendToList(ListedRecord record, std::string& list) {
  const uint32_t sizes[] = {static_cast<uint32_t>(record.key.size()),
                            static_cast<uint32_t>(record.stored.size())};
  list.append(reinterpret_cast<const char*>(sizes), sizeof sizes);
  list.append(record.key).append(record.stored);
}

class RecordListReader {
 public:
  RecordListReader() = default;
  explicit RecordListReader(std::string_view list) : rest_(list) {}

  // False at the end, or at damage.
  bool Next(ListedRecord& record) {
    uint32_t sizes[2];
    if (rest_.size() < sizeof sizes) return false;
    std::memcpy(sizes, rest_.data(), sizeof sizes);
    const size_t size = sizeof sizes + size_t{sizes[0]} + sizes[1];
    if (size > rest_.size()) return false;
    const char* key = rest_.data() + sizeof sizes;
    record = {{key, sizes[0]}, {key + sizes[0], sizes[1]}};
    rest_.remove_prefix(size);
    return true;
  }
  // Once Next has returned false.
  bool damaged() const { return !rest_.empty(); }

 private:
  std::string_view rest_;
};

}  // namespace perigee
