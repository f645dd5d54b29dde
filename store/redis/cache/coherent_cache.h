#pragma once

#include <mutex>
#include <span>
#include <string>

#include "store/redis/cache/hot_records.h"
#include "store/redis/client/client.h"
#include "store/redis/layout.h"

namespace perigee::redis {

// With fewer records, a batch saves the server less than another round trip costs.
inline constexpr size_t kFewestToCache = 16;    // And to commit directly.
inline constexpr size_t kFewestToRecall = 100;  // Reading costs the server less than a script does.

// Records that batches have read or written on a standalone server. It is never stale: every
// commit of every process adds its keys' marks to the commit log, and each use of the cache first
// reads what is new there. Records with a TTL change without a commit, so none is kept.
//
// Replies reach it in the order that the server gave them, since they all come on the connection's
// thread. So each record here has been current at some time since the last entry that it has seen.
class CoherentCache {
 public:
  CoherentCache(Client& client, const Layout& layout, size_t max_bytes)
      : client_(client), layout_(layout), hot_(max_bytes) {}

  // For any thread. There is a log only while some process commits directly.
  bool following() const { return position() != kNowhere; }
  // Sets the records that it has, as they are now. If the server fails, it has none.
  void Recall(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
              absl::AnyInvocable<void()> done);
  // The reply to this is for CatchUp.
  Command LogQuery() const { return {"XRANGE", layout_.CommitLog(), position(), "+"}; }

  // The rest are for the connection's thread.
  void CatchUp(const ReplyView& entries);
  // To an entry that directly follows the last, and whose writes `hot()` has already.
  void SkipTo(std::string_view entry_id);
  HotRecords& hot() { return hot_; }

 private:
  static constexpr std::string_view kNowhere = "-";

  std::string position() const;

  Client& client_;
  const Layout& layout_;
  HotRecords hot_;
  uint64_t epoch_ = 0;

  mutable std::mutex mutex_;
  std::string position_{kNowhere};
};

}  // namespace perigee::redis
