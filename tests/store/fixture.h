// What the tests of all stores share.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "store/blocking.h"
#include "store/open.h"
#include "tests/support/values.h"

namespace perigee {

// A kind of store that the contract suite runs against. `open` gives an empty one, which may keep
// files in `scratch`.
struct Backend {
  std::string name;
  std::function<absl::StatusOr<std::unique_ptr<Store>>(const std::filesystem::path& scratch)> open;
};
std::vector<Backend> Backends();

class StoreFixture : public testing::Test {
 protected:
  StoreFixture();
  ~StoreFixture() override;

  BlockingStore store() const { return BlockingStore(*store_); }

  // Replaces `before` with a record whose bin `v` is `value`.
  static Write Put(const SetName& set, const Record& before, ValueView key, ValueView value,
                   UnixMillis expires = 0);
  // The same in `set_`, for integers.
  Write Put(const Record& before, int64_t key, int64_t number, UnixMillis expires = 0) const;
  Write Delete(const Record& before) const { return {&set_, before, {}}; }
  absl::Status Commit(Write write) const { return store().Commit({&write, 1}); }
  absl::Status Reserve(Store& through, int64_t key, std::chrono::milliseconds duration) const;
  // Creates the keys [from, to), each with `value`.
  void Fill(int64_t from, int64_t to, ValueView value, UnixMillis expires = 0) const;

  // These fail the test if the store fails.
  Record Get(const SetName& set, ValueView key) const;
  Record Get(int64_t key) const { return Get(set_, Value::Int(key)); }
  std::vector<Record> ScanSet(const SetName& set) const;
  std::vector<Split> Splits(const SetName& set) const;

  static constexpr int64_t kAbsent = -1;
  static int64_t NumberOf(const Record& record) {
    return record ? record.bins()["v"].as_int() : kAbsent;
  }
  // The first `count` integer keys that lie in `partition`.
  static std::vector<int64_t> KeysIn(uint32_t partition, size_t count);
  static void SleepPast(UnixMillis time);
  // Whether `condition` becomes true within a minute.
  static bool Eventually(const std::function<bool()>& condition);

  const SetName set_{"test", "things"};
  std::filesystem::path scratch_;
  std::unique_ptr<Store> store_;
};

}  // namespace perigee
