// Records in Redis, Valkey or a cluster of either, shared by any number of processes.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string_view>

#include "base/periodic_task.h"
#include "store/redis/client/client.h"
#include "store/redis/commit.h"
#include "store/redis/inspection.h"
#include "store/redis/layout.h"
#include "store/store.h"

namespace perigee::redis {

// The server's clock alone says when a record has expired, so all processes agree on it.
class RedisStore final : public Store {
 public:
  // `options` have a prefix. Refuses a server that is unfit for `use`. One that is down is no error
  // here: it is inspected once it is up. Blocks.
  static absl::StatusOr<std::unique_ptr<RedisStore>> Open(Options options, Use use);

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override;
  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override;
  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override;
  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override;
  bool shared() const override { return true; }
  bool evicts() const override { return client_->options().allow_eviction; }
  // A store that is refused keeps a place in the key's queue for `duration`, and holds the key when
  // its turn comes. A duration of zero gives up the key, or the place.
  void Reserve(const SetName& set, ValueView key, std::chrono::milliseconds duration,
               Done done) override;

  // For a source of hashes, which keeps its side entries here.
  Client& client() { return *client_; }
  const Layout& layout() const { return layout_; }
  void CommitWithHashes(std::span<Write> writes, std::span<const HashWrite> hashes,
                        absl::AnyInvocable<void()> done);
  void ReserveName(uint32_t shard, std::string_view name, std::chrono::milliseconds duration,
                   Done done);

 private:
  RedisStore(std::unique_ptr<Client> client, Layout layout);

  absl::Duration Sweep();

  const std::unique_ptr<Client> client_;
  const Layout layout_;
  const std::string name_;
  std::optional<PeriodicTask> sweeper_;
};

// The store at a redis://, rediss://, redis+cluster:// or rediss+cluster:// URL.
absl::StatusOr<std::unique_ptr<Store>> OpenRedisStore(std::string_view url);

}  // namespace perigee::redis
