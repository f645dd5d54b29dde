#include "store/redis/client/node.h"

#include <algorithm>
#include <csignal>

#include "base/text.h"
#include "store/redis/client/log.h"
#include "store/store.h"

namespace perigee::redis {
namespace {

constexpr std::chrono::milliseconds kFirstBackOff{20};
constexpr std::chrono::milliseconds kLongestBackOff{1000};
constexpr std::chrono::milliseconds kInspectionPeriod{2000};
constexpr std::chrono::milliseconds kInspectionPeriodWhileUnfit{100};

// hiredis and OpenSSL write to sockets without MSG_NOSIGNAL.
void BlockSigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

void FailAll(std::span<Call* const> calls, const absl::Status& failure) {
  for (Call* call : calls) call->result = failure;
}

// A question about the cluster goes to any member, fit for data or not.
bool NeedsFitServer(const Call* call) { return !call->command.node || call->command.inspects; }

}  // namespace

Node::Node(const Options& options, const Inspector& inspector, Address address, Attempted attempted)
    : options_(options),
      inspector_(inspector),
      address_(std::move(address)),
      attempted_(std::move(attempted)),
      thread_([this] { Work(); }) {}

Node::~Node() {
  Stop();
  thread_.join();
}

bool Node::Post(Call& call) {
  call.sent = false;
  const MutexLock lock(mutex_);
  if (!health_.ok()) {
    call.result = health_;
    return false;
  }
  waiting_.push_back(&call);
  return true;
}

void Node::Stop() {
  const MutexLock lock(mutex_);
  stopping_ = true;
  changed_.NotifyOne();
}

void Node::Work() {
  BlockSigpipe();
  std::chrono::milliseconds back_off = kFirstBackOff;
  absl::Status health;
  for (std::vector<Call*> calls;; calls.clear()) {
    {
      const MutexLock lock(mutex_);
      const Clock::time_point retry_at = Clock::now() + back_off;
      while (!stopping_ && waiting_.empty()) {
        if (health.ok()) {
          changed_.Wait(mutex_);
        } else if (!changed_.WaitUntil(mutex_, retry_at)) {
          break;
        }
      }
      if (stopping_ && waiting_.empty()) break;
      calls.swap(waiting_);
    }

    // Calls that were already waiting when the server went down do not wait for it again.
    if (health.ok() || calls.empty()) {
      health = Connect();
      back_off = health.ok() ? kFirstBackOff : std::min(2 * back_off, kLongestBackOff);
    }
    if (!health.ok()) {
      FailAll(calls, health);
    } else if (!calls.empty()) {
      const Clock::time_point start = Clock::now();
      if (const absl::Status outcome = Attempt(calls); !outcome.ok()) {
        connection_.reset();
        // A connection that merely broke says nothing yet about the server.
        if (Clock::now() - start >= options_.timeout * 9 / 10) health = outcome;
      }
    }
    NoteHealth(health);
    attempted_(address_, calls);
  }
  connection_.reset();
  stopped_ = true;
}

absl::Status Node::Connect() {
  // Finding out before sending is what keeps a commit after a restart from ending as unknown.
  if (connection_ && !connection_->Closed()) return absl::OkStatus();
  connection_.reset();
  ASSIGN_OR_RETURN(connection_, Connection::Open(options_, address_));
  ++connections_made_;
  inspection_due_ = {};
  return absl::OkStatus();
}

absl::Status Node::Attempt(std::span<Call* const> calls) {
  Connection& connection = *connection_;  // NOLINT(bugprone-unchecked-optional-access)
  if (absl::Status inspected = InspectIfDue(connection, calls); !inspected.ok()) {
    FailAll(calls, inspected);
    return inspected;
  }
  std::vector<Call*> admitted;
  for (Call* call : calls) {
    const Command& command = call->command;
    const absl::Status& refusal = findings_.against(command.commits || command.inspects);
    if (refusal.ok() || !NeedsFitServer(call)) {
      admitted.push_back(call);
    } else if (command.inspects || Is(refusal, kStoreUnavailable)) {
      call->result = refusal;
    } else {
      call->result = Error(kStoreUnavailable, "{}", MessageOf(refusal));
      call->deadline = {};  // Only the server's owner can mend it, so there is no use in waiting.
    }
  }
  return RoundTrip(connection, admitted);
}

absl::Status Node::InspectIfDue(Connection& connection, std::span<Call* const> calls) {
  const bool demanded =
      std::ranges::any_of(calls, [](const Call* call) { return call->command.inspects; });
  const bool due = Clock::now() >= inspection_due_ && std::ranges::any_of(calls, NeedsFitServer);
  if (inspector_ == nullptr || !(due || demanded)) return absl::OkStatus();

  const absl::Status before = findings_.against(/*writes=*/true);
  ASSIGN_OR_RETURN(findings_, inspector_(connection));
  if (demanded) std::ranges::for_each(findings_.unchecked, LogWarning);
  const absl::Status& now = findings_.against(/*writes=*/true);
  inspection_due_ = Clock::now() + (now.ok() ? kInspectionPeriod : kInspectionPeriodWhileUnfit);
  // Whoever demands an inspection reports its outcome.
  if (demanded || ReasonOf(now) == ReasonOf(before)) return absl::OkStatus();
  now.ok() ? LogNotice(fmt::format("Redis at {} is in use again", address_.ToString()))
           : LogWarning(MessageOf(now));
  return absl::OkStatus();
}

absl::Status Node::RoundTrip(Connection& connection, std::span<Call* const> calls) {
  std::vector<Call*> reads;
  for (Call* call : calls) {
    if (call->asked_to) connection.Queue({"ASKING"});
    connection.Queue(call->command, call->with_source);
    call->sent = true;
    if (!call->command.commits) reads.push_back(call);
  }
  // A primary that is demoted keeps its clients and goes on answering their reads, from data that
  // is no longer current. In a cluster it redirects them instead.
  const bool asks_role = !reads.empty() && !options_.cluster && !options_.read_only;
  if (asks_role) connection.QueueRole();

  absl::Status outcome;
  std::vector<Call*> commits;
  bool demoted = false;
  for (Call* call : calls) {
    if (outcome.ok() && call->asked_to) outcome = connection.Receive().status();
    call->result = outcome.ok() ? connection.Receive() : outcome;
    outcome = call->result.status();
    if (!outcome.ok()) continue;
    demoted |= ErrorCodeOf(*call->result) == "READONLY";
    if (call->command.commits && !call->result->is_error()) commits.push_back(call);
  }

  if (asks_role && outcome.ok()) outcome = connection.ReceiveRole();
  if (asks_role && !outcome.ok()) FailAll(reads, outcome);
  if (options_.waits_for_replicas() && !commits.empty()) {
    if (outcome.ok()) outcome = AwaitReplicas(connection, commits);
    if (!outcome.ok()) FailAll(commits, outcome);
  }
  // The host's name may lead to the new primary by now.
  if (demoted)
    outcome.Update(Error(kStoreUnavailable, "Redis at {} is a replica", connection.name()));
  return outcome;
}

// Fails `commits` if too few replicas have them, and itself only if the connection does.
absl::Status Node::AwaitReplicas(Connection& connection, std::span<Call* const> commits) {
  const int wanted = options_.replicas.value_or(0);
  connection.Queue({"WAIT", std::to_string(wanted), std::to_string(options_.timeout.count() / 2)});
  ASSIGN_OR_RETURN(const Reply reply, connection.Receive());
  if (reply.is_error()) {
    FailAll(commits, Error(kStoreUnavailable, "Redis at {} refused to WAIT for its replicas: {}",
                           connection.name(), Printable(reply.text(), 300)));
  } else if (reply.number() < wanted) {
    FailAll(commits, Error(kStoreUnavailable, "Redis at {}: {} of {} replicas confirmed the write",
                           connection.name(), reply.number(), wanted));
  }
  return absl::OkStatus();
}

void Node::NoteHealth(const absl::Status& health) {
  {
    const MutexLock lock(mutex_);
    if (std::exchange(health_, health).ok() == health.ok()) return;
  }
  if (health.ok()) {
    LogNotice(fmt::format("Redis at {} is back", address_.ToString()));
  } else if (connections_made_ > 0) {
    LogWarning(MessageOf(health));
  }
}

}  // namespace perigee::redis
