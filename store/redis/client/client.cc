#include "store/redis/client/client.h"

#include <absl/synchronization/notification.h>

#include <algorithm>
#include <charconv>
#include <set>

#include "base/text.h"
#include "store/store.h"

namespace perigee::redis {

// The commands of one Send. It is deleted when the last of them finishes.
struct Exchange {
  std::vector<Call> calls;
  std::atomic<size_t> unfinished;
  Client::Done done;
};

namespace {

// Nodes that disagree about a slot would otherwise pass a call between them at full speed.
constexpr int kAttemptsWithoutPause = 4;
constexpr std::chrono::milliseconds kRefreshPause{25};

std::chrono::milliseconds PauseAfter(int attempts) {
  return std::chrono::milliseconds(std::min(5 * attempts, 100));
}

// A node that gives no host means the one that it was reached at.
Address Announced(std::string_view host, int64_t port, const Address& from) {
  return {host.empty() ? from.host : std::string(host), static_cast<int>(port)};
}

// Of "MOVED 3999 127.0.0.1:6381", and the same with ASK. An IPv6 host has no brackets there.
Address RedirectionIn(std::string_view error, const Address& from) {
  const std::string_view target = error.substr(error.rfind(' ') + 1);
  const size_t colon = target.rfind(':');
  const std::string_view digits = target.substr(colon + 1);
  int port = 0;
  std::from_chars(digits.begin(), digits.end(), port);
  return Announced(target.substr(0, colon), port, from);
}

// The server refuses a script before it starts, or names the line at which it failed.
bool FailedInsideScript(std::string_view error) {
  return error.find("user_script") != std::string_view::npos;
}

Command SlotsQuery(const Address& node) {
  Command command{"CLUSTER", "SLOTS"};
  command.node = node;
  return command;
}

}  // namespace

Client::Client(Options options, Inspector inspector)
    : options_(std::move(options)),
      inspector_(std::move(inspector)),
      owners_(options_.cluster ? kSlots : 0),
      members_(options_.seeds) {}

absl::StatusOr<std::unique_ptr<Client>> Client::Open(Options options, Inspector inspector) {
  std::unique_ptr<Client> client(new Client(std::move(options), std::move(inspector)));
  if (!client->options_.cluster) return client;
  absl::Status failure;
  for (const Address& seed : client->options_.seeds) {
    const Result slots = client->Ask(SlotsQuery(seed));
    if (slots.ok()) {
      client->AdoptSlots(seed, *slots);
      return client;
    }
    failure.Update(slots.status());
  }
  return failure;
}

Client::~Client() {
  {
    const MutexLock lock(mutex_);
    closing_ = true;
  }
  for (const auto& [address, node] : nodes_) node->Stop();
  nodes_.clear();
  retired_.clear();
}

void Client::Send(std::vector<Command> commands, Done done) {
  if (commands.empty()) return done({});
  auto* exchange = new Exchange{{}, commands.size(), std::move(done)};
  exchange->calls.reserve(commands.size());
  const Clock::time_point deadline = Clock::now() + options_.timeout;
  std::vector<Call*> calls;
  calls.reserve(commands.size());
  for (Command& command : commands) {
    calls.push_back(&exchange->calls.emplace_back(Call{std::move(command), exchange, deadline}));
  }
  Dispatch(calls);
}

void Client::Send(Command command, absl::AnyInvocable<void(Result)> done) {
  std::vector<Command> commands;
  commands.push_back(std::move(command));
  Send(std::move(commands), [done = std::move(done)](std::span<Result> results) mutable {
    done(std::move(results[0]));
  });
}

std::vector<Client::Result> Client::Ask(std::vector<Command> commands) {
  std::vector<Result> answers;
  absl::Notification answered;
  Send(std::move(commands), [&](std::span<Result> results) {
    std::ranges::move(results, std::back_inserter(answers));
    answered.Notify();
  });
  answered.WaitForNotification();
  return answers;
}

Client::Result Client::Ask(Command command) {
  std::vector<Command> commands;
  commands.push_back(std::move(command));
  return std::move(Ask(std::move(commands))[0]);
}

std::vector<absl::Status> Client::InspectPrimaries() {
  std::vector<Command> commands;
  for (const Address& primary : Primaries()) {
    Command& command = commands.emplace_back(Command{"HELLO", "2"});  // Every user may run it.
    command.node = primary;
    command.inspects = true;
  }
  std::vector<absl::Status> findings;
  for (const Result& result : Ask(std::move(commands))) findings.push_back(result.status());
  return findings;
}

std::vector<Address> Client::Primaries() {
  if (!options_.cluster) return options_.seeds;
  const MutexLock lock(mutex_);
  std::vector<Address> primaries;
  for (const Node* node : std::set(owners_.begin(), owners_.end())) {
    if (node != nullptr) primaries.push_back(node->address());
  }
  return primaries;
}

uint64_t Client::Epoch() {
  const MutexLock lock(mutex_);
  return NodeAt(options_.seeds[0]).connections_made();
}

void Client::Dispatch(std::span<Call* const> calls) {
  std::vector<std::pair<Address, Call*>> refused;
  {
    std::vector<Node*> posted_to;
    const MutexLock lock(mutex_);
    for (Call* call : calls) {
      ++call->attempts;
      if (closing_) {
        call->result = Error(kStoreUnavailable, "the store is closing");
        call->sent = false;
        call->deadline = {};
        refused.emplace_back(Address(), call);
      } else if (Node& node = NodeFor(*call); !node.Post(*call)) {
        refused.emplace_back(node.address(), call);
      } else if (std::ranges::find(posted_to, &node) == posted_to.end()) {
        posted_to.push_back(&node);
      }
    }
    for (Node* node : posted_to) node->Flush();
  }
  for (const auto& [address, call] : refused) Settle(address, {&call, 1});
}

void Client::Settle(const Address& from, std::span<Call* const> calls) {
  std::vector<Call*> now;
  std::vector<Call*> later;
  for (Call* call : calls) {
    const Next next = Judge(from, *call);
    if (next == Next::kAwaitFailover && Clock::now() < call->deadline) {
      call->deadline = std::min(call->deadline, NoteOutage(call->command.slot));
    }
    if (next == Next::kFinish || call->command.node || Clock::now() >= call->deadline) {
      Finish(from, *call);
    } else {
      const bool at_once = next == Next::kResend && call->attempts < kAttemptsWithoutPause;
      (at_once ? now : later).push_back(call);
    }
  }
  if (!now.empty()) Dispatch(now);
  if (!later.empty()) {
    const std::chrono::milliseconds pause = PauseAfter(later[0]->attempts);
    timers_.PostAfter(pause, [this, later = std::move(later)] { Dispatch(later); });
  }
}

Client::Next Client::Judge(const Address& from, Call& call) {
  const std::optional<Address> asked_to = std::exchange(call.asked_to, std::nullopt);
  call.with_source = false;
  const bool routed = options_.cluster && !call.command.node;
  if (!call.result.ok()) {
    if (routed) RefreshSoon();
    if (call.sent) return call.command.commits ? Next::kFinish : Next::kResend;
    return routed ? Next::kAwaitFailover : Next::kFinish;
  }

  const std::string_view code = ErrorCodeOf(*call.result);
  if (code.empty() && routed) NoteServed(call.command.slot);
  if (code.empty() || FailedInsideScript(call.result->text())) return Next::kFinish;
  if (code == "NOSCRIPT" && call.command.script != nullptr) {
    call.with_source = true;
    call.asked_to = asked_to;
    return Next::kResend;
  }
  if (!routed) return Next::kFinish;
  if (code == "ASK") {
    call.asked_to = RedirectionIn(call.result->text(), from);
    return Next::kResend;
  }
  if (code == "MOVED") {
    RefreshSoon();
    const MutexLock lock(mutex_);
    if (!closing_) owners_[call.command.slot] = &NodeAt(RedirectionIn(call.result->text(), from));
    return Next::kResend;
  }
  if (code == "TRYAGAIN") return Next::kResendLater;
  if (code == "CLUSTERDOWN" || code == "LOADING" || code == "READONLY" || code == "MASTERDOWN") {
    RefreshSoon();
    return Next::kAwaitFailover;
  }
  return Next::kFinish;
}

void Client::Finish(const Address& from, Call& call) {
  bool may_have_run = call.sent;
  if (call.result.ok() && call.result->is_error()) {
    may_have_run = FailedInsideScript(call.result->text());
    call.result = Error(kStoreUnavailable, "Redis at {} answered: {}", from.ToString(),
                        Printable(call.result->text(), 300));
  }
  if (!call.result.ok() && call.command.commits && may_have_run) {
    call.result = Error(kCommitUnknown, "the write may or may not have happened: {}",
                        MessageOf(call.result.status()));
  }

  if (call.exchange->unfinished.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  const std::unique_ptr<Exchange> exchange(call.exchange);
  std::vector<Result> results;
  results.reserve(exchange->calls.size());
  for (Call& finished : exchange->calls) results.push_back(std::move(finished.result));
  exchange->done(results);
}

Clock::time_point Client::NoteOutage(uint16_t slot) {
  const MutexLock lock(mutex_);
  if (unserved_slot_.exchange(slot) == kNoOutage) outage_began_ = Clock::now();
  return outage_began_ + options_.timeout;
}

void Client::NoteServed(uint16_t slot) {
  int unserved = slot;
  if (unserved_slot_ == unserved) unserved_slot_.compare_exchange_strong(unserved, kNoOutage);
}

void Client::RefreshSoon() {
  const MutexLock lock(mutex_);
  if (std::exchange(refreshing_, true)) return;
  timers_.PostAfter(kRefreshPause, [this, member = members_[refreshes_++ % members_.size()]] {
    Send(SlotsQuery(member), [this, member](const Result& slots) {
      if (slots.ok()) AdoptSlots(member, *slots);
      const MutexLock relock(mutex_);
      refreshing_ = false;
    });
  });
}

// Each range is its first slot, its last slot, its primary, and its replicas.
void Client::AdoptSlots(const Address& from, const ReplyView& ranges) {
  const MutexLock lock(mutex_);
  if (closing_ || ranges.size() == 0) return;
  std::set<Address> members(options_.seeds.begin(), options_.seeds.end());
  std::ranges::fill(owners_, nullptr);
  for (size_t i = 0; i < ranges.size(); ++i) {
    const ReplyView range = ranges[i];
    for (size_t at = 2; at < range.size(); ++at) {
      const Address member = Announced(range[at][0].text(), range[at][1].number(), from);
      members.insert(member);
      if (at > 2) continue;
      Node* primary = &NodeAt(member);
      const auto last = std::min<size_t>(range[1].number(), kSlots - 1);
      for (size_t slot = range[0].number(); slot <= last; ++slot) owners_[slot] = primary;
    }
  }
  members_.assign(members.begin(), members.end());

  std::erase_if(retired_, [](const std::unique_ptr<Node>& node) { return node->stopped(); });
  for (auto& [address, node] : nodes_) {
    if (members.contains(address)) continue;
    node->Stop();
    retired_.push_back(std::move(node));
  }
  std::erase_if(nodes_, [](const auto& entry) { return entry.second == nullptr; });
}

Node& Client::NodeAt(const Address& address) {
  std::unique_ptr<Node>& node = nodes_[address];
  if (node == nullptr) {
    node = std::make_unique<Node>(options_, inspector_, address,
                                  std::bind_front(&Client::Settle, this));
  }
  return *node;
}

Node& Client::NodeFor(const Call& call) {
  if (call.command.node) return NodeAt(*call.command.node);
  if (call.asked_to) return NodeAt(*call.asked_to);
  if (options_.cluster && owners_[call.command.slot] != nullptr) return *owners_[call.command.slot];
  return NodeAt(members_[refreshes_ % members_.size()]);
}

}  // namespace perigee::redis
