#include "store/redis/client/node.h"

#include <algorithm>
#include <csignal>

#include "store/redis/client/log.h"
#include "store/store.h"

namespace perigee::redis {
namespace {

constexpr std::chrono::milliseconds kFirstBackOff{20};
constexpr std::chrono::milliseconds kLongestBackOff{1000};

// hiredis and OpenSSL write to sockets without MSG_NOSIGNAL.
void BlockSigpipe() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGPIPE);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
}

bool IsDialogue(const Call* call) { return call->command.dialogue != nullptr; }

}  // namespace

Node::Node(const Options& options, Address address, Attempted attempted)
    : options_(options),
      address_(std::move(address)),
      attempted_(std::move(attempted)),
      thread_([this] { Work(); }) {}

Node::~Node() {
  Stop();
  thread_.join();
}

bool Node::Post(Call& call) {
  call.sent = false;
  const std::lock_guard lock(mutex_);
  if (!health_.ok()) {
    call.result = health_;
    // A failover is worth waiting for, but not by every call of a long outage.
    call.deadline = std::min(call.deadline, down_since_ + options_.timeout);
    return false;
  }
  waiting_.push_back(&call);
  return true;
}

void Node::Stop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_one();
}

void Node::Work() {
  BlockSigpipe();
  std::chrono::milliseconds back_off = kFirstBackOff;
  absl::Status health;
  for (std::vector<Call*> calls;; calls.clear()) {
    {
      std::unique_lock lock(mutex_);
      const auto woken = [this] { return stopping_ || !waiting_.empty(); };
      if (health.ok()) {
        changed_.wait(lock, woken);
      } else {
        changed_.wait_for(lock, back_off, woken);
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
      for (Call* call : calls) call->result = health;
    } else if (!calls.empty()) {
      const Clock::time_point start = Clock::now();
      if (const absl::Status outcome = RoundTrip(calls); !outcome.ok()) {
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
  return absl::OkStatus();
}

absl::Status Node::RoundTrip(std::span<Call* const> calls) {
  std::vector<Call*> in_turn;
  std::ranges::remove_copy_if(calls, std::back_inserter(in_turn), IsDialogue);
  for (Call* call : in_turn) {
    if (call->load_script) connection_->Queue({"SCRIPT", "LOAD", call->command.script->source});
    if (call->asked_to) connection_->Queue({"ASKING"});
    connection_->Queue(call->command);
    call->sent = true;
  }
  std::ranges::copy_if(calls, std::back_inserter(in_turn), IsDialogue);

  absl::Status outcome;
  bool demoted = false;
  std::vector<Call*> committed;
  for (Call* call : in_turn) {
    const Command& command = call->command;
    const int replies = 1 + (call->load_script ? 1 : 0) + (call->asked_to ? 1 : 0);
    for (int i = 0; i < replies && outcome.ok(); ++i) {
      call->result =
          command.dialogue ? command.dialogue(*connection_, call->sent) : connection_->Receive();
      outcome = call->result.status();
    }
    if (!outcome.ok()) {
      call->result = outcome;
    } else if (call->result->is_error()) {
      demoted |= ErrorCodeOf(*call->result) == "READONLY";
    } else if (command.on_reply) {
      command.on_reply(*call->result);
    } else if (command.commits && call->sent && options_.replicas > 0) {
      committed.push_back(call);
    }
  }

  if (!committed.empty()) {
    const absl::Status replicated = outcome.ok() ? AwaitReplicas() : outcome;
    for (Call* call : committed) {
      if (!replicated.ok()) call->result = replicated;
    }
  }
  // The host's name may lead to the new primary by now.
  if (demoted) connection_.reset();
  return outcome;
}

absl::Status Node::AwaitReplicas() {
  connection_->Queue(
      {"WAIT", std::to_string(options_.replicas), std::to_string(options_.timeout.count() / 2)});
  const absl::StatusOr<Reply> reply = connection_->Receive();
  if (!reply.ok()) {
    connection_.reset();
    return reply.status();
  }
  if (reply->number() >= options_.replicas) return absl::OkStatus();
  return Error(kStoreUnavailable, "Redis at {}: {} of {} replicas confirmed the write",
               address_.ToString(), reply->number(), options_.replicas);
}

void Node::NoteHealth(const absl::Status& health) {
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(health_, health).ok() == health.ok()) return;
    down_since_ = Clock::now();
  }
  if (health.ok()) {
    LogNotice(fmt::format("Redis at {} is back", address_.ToString()));
  } else if (connections_made_ > 0) {
    LogWarning(MessageOf(health));
  }
}

}  // namespace perigee::redis
