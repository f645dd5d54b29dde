#include "service/exec/aggregation.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <thread>

#include "service/ops/resources.h"

namespace perigee {
namespace {

constexpr size_t kAggregationPageRecords = 1024;
// Enough for as many cores, and few enough that joining them costs little.
constexpr size_t kMaxParts = 64;

// Each aggregation has its caller's thread. All together have one more for each other core.
std::atomic<int> aggregation_helpers = 0;

}  // namespace

// Hands out the parts to threads, and brings them together in order.
class Aggregation::Parts {
 public:
  Parts(Aggregation& whole, std::vector<Split> splits)
      : whole_(whole), splits_(std::move(splits)), ready_(std::min(splits_.size(), kMaxParts)) {}

  absl::Status Run() {
    std::vector<std::jthread> helpers;
    static const int kCores = Resources::Find().cores;
    while (helpers.size() + 1 < ready_.size()) {
      if (++aggregation_helpers >= kCores) {
        --aggregation_helpers;
        break;
      }
      helpers.emplace_back([this] {
        Contribute();
        --aggregation_helpers;
      });
    }
    Contribute();
    helpers.clear();
    return status_;
  }

 private:
  void Contribute() {
    lua::Stream stream(*whole_.udf_.program, whole_.udf_.function);
    for (size_t number = next_++; number < ready_.size() && !failed_; number = next_++) {
      absl::StatusOr<lua::Stream::Part> part = RunPart(stream, number);
      const std::lock_guard lock(mutex_);
      status_.Update(part.status());
      if (part.ok()) ready_[number] = *std::move(part);
      for (; status_.ok() && joined_ < ready_.size() && ready_[joined_]; ++joined_) {
        const lua::Stream::Part next = *std::exchange(ready_[joined_], std::nullopt);
        status_ = whole_.visitor_.Once(
            [&](Pass& pass) { return whole_.stream_.AddPart(next, pass.watch()); });
      }
      failed_ = !status_.ok();
    }
  }

  absl::StatusOr<lua::Stream::Part> RunPart(lua::Stream& stream, size_t number) const {
    const Visitor& visitor = whole_.visitor_;
    absl::StatusOr<lua::Stream::Part> part = lua::Stream::Part();
    bool begun = false;
    sql::Computed computed;
    const auto first_split = [&](size_t of) { return of * splits_.size() / ready_.size(); };
    for (size_t split = first_split(number); split < first_split(number + 1); ++split) {
      for (ScanPage page; !page.last && !failed_;) {
        ASSIGN_OR_RETURN(page, whole_.selection_.Scan(splits_[split], page.cursor,
                                                      kAggregationPageRecords, computed));
        if (!page.records.empty() && !std::exchange(begun, true)) {
          RETURN_IF_ERROR(
              visitor.Once([&](Pass& pass) { return stream.Begin(whole_.args_, pass.watch()); }));
          if (!stream.divisible()) {
            return Error(lua::kUdfRaised, "a stream UDF must make the same steps every time");
          }
        }
        RETURN_IF_ERROR(
            whole_.Feed(stream, std::move(page.records), computed, [](ValueView) { return true; })
                .status());
      }
    }
    if (!begun) return part;
    RETURN_IF_ERROR(
        visitor.Once([&](Pass& pass) { return (part = stream.EndPart(pass.watch())).status(); }));
    return part;
  }

  Aggregation& whole_;
  const std::vector<Split> splits_;
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> failed_ = false;

  std::mutex mutex_;
  std::vector<std::optional<lua::Stream::Part>> ready_;
  size_t joined_ = 0;
  absl::Status status_;
};

absl::Status Aggregation::Begin() {
  RETURN_IF_ERROR(visitor_.Once([&](Pass& pass) { return stream_.Begin(args_, pass.watch()); }));
  if (!stream_.divisible()) {
    ASSIGN_OR_RETURN(reader_, SetReader::Open(selection_, ""));
  }
  return absl::OkStatus();
}

absl::Status Aggregation::Advance(absl::FunctionRef<bool(ValueView)> output) {
  if (!reader_) {
    ASSIGN_OR_RETURN(std::vector<Split> splits, selection_.ListSplits());
    RETURN_IF_ERROR(Parts(*this, std::move(splits)).Run());
  } else if (!reader_->done()) {
    ASSIGN_OR_RETURN(std::vector<Record> records, reader_->Next(kAggregationPageRecords));
    ASSIGN_OR_RETURN(records, Feed(stream_, std::move(records), reader_->computed(), output));
    reader_->PutBack(std::move(records));
    return absl::OkStatus();
  }
  done_ = true;
  return visitor_.Once(
      [&](Pass& pass) { return stream_.End(pass.watch(), [&](ValueView item) { output(item); }); });
}

absl::StatusOr<std::vector<Record>> Aggregation::Feed(
    lua::Stream& stream, std::vector<Record> records, const sql::Computed& computed,
    absl::FunctionRef<bool(ValueView)> output) const {
  std::vector<Record> unreached;
  absl::Status failure;
  const SetName& set = selection_.target().name;
  const auto run = [&](Pass& pass) {
    Selector selector(selection_, pass, computed);
    bool room = true;
    const auto emit = [&](ValueView item) { room = output(item); };
    while (pass.Next()) {
      const Record& record = pass.original();
      if (!room) {
        unreached.push_back(record);
        continue;
      }
      const absl::StatusOr<bool> matches = selector.Matches(record);
      if (matches.ok() && !*matches) continue;
      const lua::RecordCall call{set, pass.key(), record, {}, pass.now(), /*read_only=*/true};
      const absl::Status status =
          matches.ok() ? stream.Add(call, pass.watch(), emit) : matches.status();
      if (status.ok()) continue;
      failure = AtKey(status, pass.key());
      return;
    }
  };
  const absl::Status visited = visitor_.Visit(selection_.target(), std::move(records), run);
  stream.Pause();
  RETURN_IF_ERROR(visited);
  RETURN_IF_ERROR(failure);
  return unreached;
}

}  // namespace perigee
