#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "record/key.h"
#include "record/record.h"

namespace perigee::redis {

// How the commit log names a key, in whatever set. Part of the stored format.
using Mark = uint32_t;
inline Mark MarkOf(ValueView key) { return static_cast<Mark>(HashKey(key)); }
inline void AppendMark(Mark mark, std::string& marks) {
  marks.append(reinterpret_cast<const char*>(&mark), sizeof mark);
}

// Some records, within a budget of bytes. A later one may take an earlier one's place.
class HotRecords {
 public:
  // Good until ForgetAll.
  enum class SetId : uint32_t {};

  explicit HotRecords(size_t max_bytes) : max_bytes_(max_bytes) {}

  SetId IdOf(const SetName& set);
  // Call it before each step through `marks`, so that later steps need not wait for memory.
  void PrefetchAfter(std::span<const Mark> marks, size_t at);

  // Null if it is not here.
  const Record* Find(SetId set, Mark mark, ValueView key);
  void Keep(SetId set, Mark mark, const Record& record);

  // Every record that has one of the marks.
  void Forget(std::string_view marks);
  void ForgetAll() { set_ids_.clear(); }

 private:
  struct Entry {
    Record record;
    SetId set{};
    Mark mark = 0;
  };
  struct alignas(64) Bucket : std::array<Entry, 4> {};

  Bucket& BucketOf(Mark mark);
  void Forget(Mark mark);
  void Drop(Entry& entry);

  size_t max_bytes_;
  size_t bytes_ = 0;
  std::vector<Bucket> buckets_;
  size_t victim_ = 0;  // Goes round the entries.
  std::map<SetName, SetId> set_ids_;
  uint32_t sets_seen_ = 0;
};

}  // namespace perigee::redis
