// A store on a Redis server of the test's own.
#pragma once

#include <optional>

#include "tests/store/fixture.h"
#include "tests/support/redis.h"

namespace perigee {

class RedisTest : public StoreFixture {
 protected:
  ~RedisTest() override { store_.reset(); }

  // The timeout is one that a loaded machine does not reach, unless `options` set another.
  static absl::StatusOr<std::unique_ptr<Store>> OpenAt(const std::string& url,
                                                       const std::string& options = "") {
    return OpenStore(url + "?timeout_ms=60000&" + options);
  }
  absl::Status Use(const std::string& url, const std::string& options = "") {
    ASSIGN_OR_RETURN(store_, OpenAt(url, options));
    return absl::OkStatus();
  }
  RedisServer& Start(RedisServer::Setup setup = {}) { return server_.emplace(std::move(setup)); }

  absl::Status TryRead() const { return store().Read(set_, Value::Int(1)).status(); }
  absl::Status Increment(Store& through, int64_t key) const {
    ASSIGN_OR_RETURN(const Record before, BlockingStore(through).Read(set_, Value::Int(key)));
    Write write = Put(before, key, before ? NumberOf(before) + 1 : 1);
    return BlockingStore(through).Commit({&write, 1});
  }

  std::optional<RedisServer> server_;
};

}  // namespace perigee
