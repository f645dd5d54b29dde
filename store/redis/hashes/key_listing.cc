#include "store/redis/hashes/key_listing.h"

#include <algorithm>

#include "base/error.h"

namespace perigee::redis {
namespace {

constexpr std::chrono::milliseconds kListingSlice{200};
constexpr std::chrono::minutes kIdleListingLife{2};
constexpr size_t kListingsKept = 8;

std::string PatternFor(std::string_view prefix) {
  std::string pattern;
  for (const char c : prefix) {
    if (std::string_view("*?[]\\").find(c) != std::string_view::npos) pattern.push_back('\\');
    pattern.push_back(c);
  }
  return pattern + '*';
}

size_t FootprintOf(std::string_view key) { return sizeof(std::string) + key.size(); }

}  // namespace

KeyListing::KeyListing(std::string prefix, size_t budget_bytes)
    : prefix_(std::move(prefix)), budget_bytes_(budget_bytes) {}

absl::StatusOr<bool> KeyListing::Prepare(Client& client, const std::string& position) {
  if (!start_ || position < *start_ || (limit_ && position >= *limit_)) {
    Restart(position, client.Epoch());
  }
  const std::string pattern = PatternFor(prefix_);
  const Clock::time_point pause_at = Clock::now() + kListingSlice;
  while (!complete_ && Clock::now() < pause_at) {
    ASSIGN_OR_RETURN(const Reply reply, client.Ask(Command{"SCAN", scan_cursor_, "MATCH", pattern,
                                                           "COUNT", "1000", "TYPE", "hash"}));
    if (const uint64_t epoch = client.Epoch(); epoch != epoch_) {
      Restart(position, epoch);
      continue;
    }
    for (size_t i = 0; i < reply[1].size(); ++i) {
      const std::string_view name = reply[1][i].text();
      if (name.starts_with(prefix_)) Add(name.substr(prefix_.size()));
    }
    scan_cursor_ = reply[0].text();
    if (scan_cursor_ == "0") {
      SortAndTrim(budget_bytes_);
      complete_ = true;
    }
  }
  return complete_.load();
}

std::span<const std::string> KeyListing::From(const std::string& position) const {
  return {std::ranges::lower_bound(keys_, position), keys_.end()};
}

void KeyListing::Restart(const std::string& position, uint64_t epoch) {
  start_ = position;
  limit_.reset();
  keys_.clear();
  bytes_ = 0;
  scan_cursor_ = "0";
  epoch_ = epoch;
  complete_ = false;
}

void KeyListing::Add(std::string_view key) {
  if (key < *start_ || (limit_ && key >= *limit_)) return;
  keys_.emplace_back(key);
  bytes_ += FootprintOf(key);
  if (bytes_ > budget_bytes_) SortAndTrim(budget_bytes_ / 3 * 2);
}

// Keeps at least one key, so that a scan always gets on.
void KeyListing::SortAndTrim(size_t most_bytes) {
  std::ranges::sort(keys_);
  keys_.erase(std::unique(keys_.begin(), keys_.end()), keys_.end());
  size_t kept = 0;
  for (bytes_ = 0; kept < keys_.size(); bytes_ += FootprintOf(keys_[kept++])) {
    if (kept > 0 && bytes_ + FootprintOf(keys_[kept]) > most_bytes) break;
  }
  if (kept < keys_.size()) limit_ = keys_[kept];
  keys_.resize(kept);
}

std::shared_ptr<KeyListing> KeyListings::For(const std::string& scan, const std::string& prefix) {
  const MutexLock lock(mutex_);
  Entry& entry = entries_[scan + prefix];
  entry.used = Clock::now();
  if (entry.listing != nullptr) return entry.listing;
  entry.listing = std::make_shared<KeyListing>(prefix, budget_bytes_);

  // Unfinished listings stay, or many scans at once could keep each other from ever finishing one.
  while (entries_.size() > kListingsKept) {
    auto oldest = entries_.end();
    for (auto other = entries_.begin(); other != entries_.end(); ++other) {
      if (!other->second.listing->complete_) continue;
      if (oldest == entries_.end() || other->second.used < oldest->second.used) oldest = other;
    }
    if (oldest == entries_.end()) break;
    entries_.erase(oldest);
  }
  return entry.listing;
}

void KeyListings::Drop(const std::string& scan, const std::string& prefix) {
  const MutexLock lock(mutex_);
  entries_.erase(scan + prefix);
}

void KeyListings::DropIdle() {
  const MutexLock lock(mutex_);
  const Clock::time_point stale = Clock::now() - kIdleListingLife;
  std::erase_if(entries_, [&](const auto& entry) { return entry.second.used < stale; });
}

}  // namespace perigee::redis
