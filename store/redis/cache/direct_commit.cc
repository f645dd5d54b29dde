#include "store/redis/cache/direct_commit.h"

#include <algorithm>
#include <array>

#include "store/conditions.h"

namespace perigee::redis {
namespace {

// The server does nothing else during a transaction.
constexpr size_t kTransactionBytes = size_t{4} << 20;
constexpr Clock::duration kShortestRest = std::chrono::milliseconds(2);
constexpr Clock::duration kLongestRest = std::chrono::seconds(2);
constexpr size_t kPrefetchAhead = 4;
// Scripts add to the log only while there is one, so it costs nothing where batches are small.
constexpr std::string_view kLogLifeMillis = "60000";

void PrefetchRecord(const Record& record) {
  for (int line = 0; line < 4 && record; ++line) {
    __builtin_prefetch(static_cast<const char*>(record.address()) + 64 * line);
  }
}

bool IsPlainUpdate(std::span<const Write> writes, size_t i) {
  const Write& write = writes[i];
  return write.before && write.after && write.before.expires() == 0 && write.after.expires() == 0 &&
         !OnlyChecks(write) && !write.joins_previous &&
         (i + 1 == writes.size() || !writes[i + 1].joins_previous);
}

// About what the writes take in a command.
size_t WireBytes(std::span<const Write> writes) {
  size_t bytes = 0;
  for (const Write& write : writes) {
    bytes += 80 + write.key().encoded().size() + (write.after ? write.after.stored().size() : 0);
  }
  return bytes;
}

}  // namespace

bool DirectCommitter::Suits(std::span<const Write> writes) const {
  if (resting()) return false;
  // A small batch may as well share a transaction that is due anyway.
  const size_t fewest = sending_ ? 2 : kFewestToCache;
  size_t plain = 0;
  for (size_t i = 0; i < writes.size() && plain < fewest; ++i) {
    if (IsPlainUpdate(writes, i)) ++plain;
  }
  return plain == fewest && WireBytes(writes) <= kTransactionBytes;
}

void DirectCommitter::Commit(std::span<Write> writes, Done done) {
  Waiting member{writes, WireBytes(writes), std::move(done), std::vector<bool>(writes.size())};
  member.indexes.reserve(writes.size());
  member.marks.reserve(writes.size());
  for (uint32_t i = 0; i < writes.size(); ++i) {
    if (!IsPlainUpdate(writes, i)) continue;
    member.indexes.push_back(i);
    member.marks.push_back(MarkOf(writes[i].key()));
  }
  {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(member));
    if (sending_.exchange(true)) return;
  }
  SendNext();
}

void DirectCommitter::SendNext() {
  auto party = std::make_unique<Party>();
  {
    const std::lock_guard lock(mutex_);
    for (size_t bytes = 0; !waiting_.empty(); waiting_.pop_front()) {
      bytes += waiting_.front().bytes;
      if (bytes > kTransactionBytes) break;
      party->push_back(std::move(waiting_.front()));
    }
    sending_ = !party->empty();
    if (!sending_) return;
  }
  Command command{};
  command.commits = true;
  command.dialogue = [this, members = party.get()](Connection& connection, bool& sent) {
    return Transact(connection, *members, sent);
  };
  client_.Send(std::move(command), [this, party = std::move(party)](const Client::Result& result) {
    SendNext();  // First, since the last `done` may be the end of the store.
    const bool unknown = Is(result.status(), kCommitUnknown);
    const bool made = result.ok() && result->size() > 0;
    for (Waiting& member : *party) {
      // If it was not made, the script finds out why, and a conflict with it was none.
      for (size_t i = 0; i < member.writes.size() && !made; ++i) {
        absl::Status& status = member.writes[i].status;
        member.settled[i] = member.settled[i] && unknown && status.ok();
        status = member.settled[i] ? result.status() : absl::OkStatus();
      }
      member.done(member.settled);
    }
  });
}

// Gives the reply to EXEC if the transaction was made, and otherwise nil.
absl::StatusOr<Reply> DirectCommitter::Transact(Connection& connection, Party& party, bool& sent) {
  ASSIGN_OR_RETURN(const bool begun, Begin(connection));
  if (!begun) {
    connection.Queue({"DISCARD"});
    RETURN_IF_ERROR(connection.Receive().status());
    return Reply();
  }

  Command mset{"MSET"};
  size_t bytes = 0;
  for (const Waiting& member : party) bytes += member.bytes;
  mset.Reserve(bytes);
  std::string marks;
  for (Waiting& member : party) Judge(member, mset, marks);
  // Even with nothing to set, this starts the log that the next batch needs.
  const std::string log = layout_.CommitLog();
  connection.Queue({"XADD", log, "MAXLEN", "~", Layout::kLogEntries, "*", "marks", marks});
  connection.Queue({"PEXPIRE", log, kLogLifeMillis});
  sent = !marks.empty();
  if (sent) connection.Queue(mset);
  connection.Queue({"EXEC"});
  absl::StatusOr<Reply> outcome = Reply();
  for (int replies = sent ? 4 : 3; replies > 0 && outcome.ok(); --replies) {
    outcome = connection.Receive();
  }

  if (outcome.ok() && outcome->size() > 0) {
    cache_.SkipTo((*outcome)[0].text());
    if (sent) rest_ /= 2;
    return outcome;
  }
  cache_.hot().Forget(marks);
  RETURN_IF_ERROR(outcome.status());
  sent = false;
  rest_ = std::clamp(4 * rest_, kShortestRest, kLongestRest);
  rest_until_ = Clock::now() + rest_;
  return Reply();
}

// Opens a transaction, which holds only for as long as the cache is right.
absl::StatusOr<bool> DirectCommitter::Begin(Connection& connection) {
  const std::string reservations = layout_.Reservations(0);
  connection.Queue({"WATCH", layout_.CommitLog(), reservations});
  connection.Queue({"EXISTS", reservations});
  connection.Queue(cache_.LogQuery());
  connection.Queue({"MULTI"});
  std::array<Reply, 4> replies;
  for (Reply& reply : replies) {
    ASSIGN_OR_RETURN(reply, connection.Receive());
  }
  if (std::ranges::any_of(replies, &Reply::is_error)) return false;
  cache_.CatchUp(replies[2]);
  return replies[1].number() == 0;
}

// Assumes that the transaction is going to be made, so that its later writes see the earlier.
void DirectCommitter::Judge(Waiting& member, Command& mset, std::string& marks) {
  HotRecords& hot = cache_.hot();
  RecordNamer namer(layout_);
  const SetName* set = nullptr;
  HotRecords::SetId id{};
  for (size_t at = 0; at < member.indexes.size(); ++at) {
    hot.PrefetchAfter(member.marks, at);
    const Mark mark = member.marks[at];
    const uint32_t index = member.indexes[at];
    if (index + kPrefetchAhead < member.writes.size())
      PrefetchRecord(member.writes[index + kPrefetchAhead].after);
    Write& write = member.writes[index];
    if (std::exchange(set, write.set) != write.set) id = hot.IdOf(*set);
    const Record* current = hot.Find(id, mark, write.key());
    if (current == nullptr) continue;
    member.settled[index] = true;
    if (current->revision() != write.before.revision()) {
      write.status = ConflictError();
      continue;
    }
    hot.Keep(id, mark, write.after);
    AppendMark(mark, marks);
    namer.Add(mset, *set, PartitionOf(write.key()) % kPartitions, write.key());
    mset.Add(write.after.stored());
  }
}

}  // namespace perigee::redis
