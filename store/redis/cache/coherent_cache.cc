#include "store/redis/cache/coherent_cache.h"

#include <algorithm>

namespace perigee::redis {

void CoherentCache::Recall(const SetName& set, std::span<const ValueView> keys,
                           std::span<Record> records, absl::AnyInvocable<void()> done) {
  std::vector<Mark> marks(keys.size());
  std::ranges::transform(keys, marks.begin(), MarkOf);
  Command query = LogQuery();
  query.on_reply = [this, &set, keys, records, marks = std::move(marks)](const ReplyView& entries) {
    CatchUp(entries);
    const HotRecords::SetId id = hot_.IdOf(set);
    for (size_t i = 0; i < keys.size(); ++i) {
      hot_.PrefetchAfter(marks, i);
      if (const Record* record = hot_.Find(id, marks[i], keys[i])) records[i] = *record;
    }
  };
  client_.Send(std::move(query),
               [done = std::move(done)](const Client::Result&) mutable { done(); });
}

// Each entry is [id, ["marks", marks]]. Some may have been seen since the query was made.
void CoherentCache::CatchUp(const ReplyView& entries) {
  const std::string last_seen = position();
  size_t at = 0;
  while (at < entries.size() && entries[at][0].text() != last_seen) ++at;
  // A server that has lost writes, in a restart or a failover, has also dropped the connection.
  const uint64_t epoch = client_.Epoch();
  if (std::exchange(epoch_, epoch) != epoch || at == entries.size()) {
    hot_.ForgetAll();
  } else {
    for (++at; at < entries.size(); ++at) hot_.Forget(entries[at][1][1].text());
  }
  SkipTo(entries.size() == 0 ? kNowhere : entries[entries.size() - 1][0].text());
}

void CoherentCache::SkipTo(std::string_view entry_id) {
  const std::lock_guard lock(mutex_);
  position_ = entry_id;
}

std::string CoherentCache::position() const {
  const std::lock_guard lock(mutex_);
  return position_;
}

}  // namespace perigee::redis
