#include "tests/soak/history.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <set>

namespace perigee::soak {
namespace {

using Kind = Event::Kind;
using Events = std::vector<const Event*>;

// Checks one key's events, which are in order of their start.
class KeyChecker {
 public:
  KeyChecker(const Events& events, std::vector<std::string>& findings)
      : events_(events), findings_(findings) {
    for (const Event* event : events) {
      if (event->kind == Kind::kRead) continue;
      writes_.push_back(event);
      starts_.push_back(event->start);
      ends_.push_back(event->end);
    }
    std::ranges::sort(ends_);
  }

  void Run() {
    for (const Event* event : events_) {
      if (std::ranges::any_of(event->copies, [&](int64_t copy) { return copy != event->value; })) {
        Report("torn", *event, fmt::format("beside {}", fmt::join(event->copies, ", ")));
      }
    }
    if (writes_.empty() || writes_[0]->kind == Kind::kIncrement) return CheckCounter();
    CheckRegisterWrites();
    CheckRegisterReads();
  }

 private:
  void CheckCounter() {
    std::set<int64_t> given;
    for (const Event* event : events_) {
      if (!event->value) continue;
      const int64_t value = *event->value;
      const int64_t own = event->kind == Kind::kIncrement ? 1 : 0;
      if (const int64_t least = std::max(Acknowledged(*event), Seen(*event)) + own; value < least) {
        Report("lost", *event, fmt::format("where at least {} was due", least));
      } else if (const int64_t most = Begun(*event); value > most) {
        Report("doubled", *event, fmt::format("after {} increments", most));
      } else if (own == 1 && !given.insert(value).second) {
        Report("lost", *event, "as another increment did");
      }
      if (!event->provisional) seen_later_.emplace(event->end, value);
    }
  }

  // Each reply follows from the write before.
  void CheckRegisterWrites() {
    int64_t generation = 0;
    bool known = true;
    for (const Event* write : writes_) {
      const bool deletes = write->kind == Kind::kDelete;
      const int64_t due = deletes ? int64_t{generation > 0} : generation + 1;
      const int64_t told = deletes ? int64_t{write->existed} : write->generation;
      if (known && write->end != Event::kNever && told != due) {
        // A delete that is made twice finds nothing.
        Report((told > due) != deletes ? "doubled" : "lost", *write,
               fmt::format("and its reply said {} where {} was due", told, due));
      }
      known = write->end != Event::kNever;
      generation = write->generation;
    }
  }

  // A register's states are numbered by the writes that have been made.
  void CheckRegisterReads() {
    const auto value_of = [&](int64_t state) {
      return state == 0 ? 0 : writes_[state - 1]->value.value_or(0);
    };
    for (const Event* event : events_) {
      if (event->kind != Kind::kRead) {
        seen_later_.emplace(event->end,
                            std::ranges::lower_bound(starts_, event->start) - starts_.begin() + 1);
        continue;
      }
      const int64_t oldest = Seen(*event);
      const int64_t newest = Begun(*event);
      int64_t state = oldest;
      while (state <= newest && value_of(state) != event->value) ++state;
      if (state <= newest) {
        if (!event->provisional) seen_later_.emplace(event->end, state);
      } else {
        Report("lost", *event, fmt::format("where {} or later was due", value_of(oldest)));
      }
    }
  }

  // The writes that ended before `event` began, and those that began before it ended.
  int64_t Acknowledged(const Event& event) const {
    return std::ranges::lower_bound(ends_, event.start) - ends_.begin();
  }
  int64_t Begun(const Event& event) const {
    return std::ranges::upper_bound(starts_, event.end) - starts_.begin();
  }

  // The latest state that anybody had been told of when `event` began.
  int64_t Seen(const Event& event) {
    while (!seen_later_.empty() && seen_later_.begin()->first < event.start) {
      seen_ = std::max(seen_, seen_later_.extract(seen_later_.begin()).mapped());
    }
    return seen_;
  }

  void Report(std::string_view fault, const Event& event, const std::string& detail) {
    static constexpr const char* kVerbs[] = {"a read gave", "an increment gave", "a put wrote",
                                             "a delete left"};
    findings_.push_back(fmt::format("{}: {}: at {}, {} {} {}", fault, event.key, event.start,
                                    kVerbs[static_cast<int>(event.kind)], event.value.value_or(0),
                                    detail));
  }

  const Events& events_;
  std::vector<std::string>& findings_;
  Events writes_;
  std::vector<int64_t> starts_;
  std::vector<int64_t> ends_;
  int64_t seen_ = 0;
  std::multimap<int64_t, int64_t> seen_later_;  // States, by when their replies came.
};

}  // namespace

int64_t Now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

std::vector<std::string> Check(const History& history) {
  std::map<std::string_view, Events> by_key;
  for (const Event& event : history) by_key[event.key].push_back(&event);
  std::vector<std::string> findings;
  for (auto& [key, events] : by_key) {
    std::ranges::sort(events, {}, &Event::start);
    KeyChecker(events, findings).Run();
  }
  return findings;
}

}  // namespace perigee::soak
