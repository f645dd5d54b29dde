#include "service/engine/aggregation.h"

#include <algorithm>
#include <atomic>

#include "base/resources.h"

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
      : whole_(whole), splits_(std::move(splits)), ready_(parts_) {}

  absl::Status Run() {
    static const int kCores = Resources::Find().cores;
    TaskGroup helpers(kMaxParts, TaskGroup::Growth::kElastic);
    for (size_t threads = 1; threads < parts_; ++threads) {
      if (++aggregation_helpers >= kCores) {
        --aggregation_helpers;
        break;
      }
      helpers.Post([this] {
        Contribute();
        --aggregation_helpers;
      });
    }
    Contribute();
    helpers.Close();
    const MutexLock lock(mutex_);
    return status_;
  }

 private:
  void Contribute() {
    const std::unique_ptr<StreamRunner> stream = whole_.udf_.NewStreamRunner();
    for (size_t number = next_++; number < parts_ && !failed_; number = next_++) {
      absl::StatusOr<StreamRunner::Part> part = RunPart(*stream, number);
      const MutexLock lock(mutex_);
      status_.Update(part.status());
      if (part.ok()) ready_[number] = *std::move(part);
      for (; status_.ok() && joined_ < parts_ && ready_[joined_]; ++joined_) {
        const StreamRunner::Part next = *std::exchange(ready_[joined_], std::nullopt);
        status_ = whole_.engine_.Once(
            [&](Pass& pass) { return whole_.stream_->AddPart(next, pass.watch()); });
      }
      failed_ = !status_.ok();
    }
  }

  absl::StatusOr<StreamRunner::Part> RunPart(StreamRunner& stream, size_t number) const {
    const BlockingEngine& engine = whole_.engine_;
    absl::StatusOr<StreamRunner::Part> part = StreamRunner::Part();
    bool begun = false;
    sql::Computed computed;
    const auto first_split = [&](size_t of) { return of * splits_.size() / parts_; };
    for (size_t split = first_split(number); split < first_split(number + 1); ++split) {
      for (ScanPage page; !page.last && !failed_;) {
        ASSIGN_OR_RETURN(page, whole_.selection_.Scan(splits_[split], page.cursor,
                                                      kAggregationPageRecords, computed));
        if (!page.records.empty() && !std::exchange(begun, true)) {
          RETURN_IF_ERROR(
              engine.Once([&](Pass& pass) { return stream.Begin(whole_.args_, pass.watch()); }));
          if (!stream.divisible()) {
            return Error(kUdfRaised, "a stream UDF must make the same steps every time");
          }
        }
        RETURN_IF_ERROR(
            whole_.Feed(stream, std::move(page.records), computed, [](ValueView) { return true; })
                .status());
      }
    }
    if (!begun) return part;
    RETURN_IF_ERROR(
        engine.Once([&](Pass& pass) { return (part = stream.EndPart(pass.watch())).status(); }));
    return part;
  }

  Aggregation& whole_;
  const std::vector<Split> splits_;
  const size_t parts_ = std::min(splits_.size(), kMaxParts);
  std::atomic<size_t> next_ = 0;
  std::atomic<bool> failed_ = false;

  Mutex mutex_;
  std::vector<std::optional<StreamRunner::Part>> ready_ ABSL_GUARDED_BY(mutex_);
  size_t joined_ ABSL_GUARDED_BY(mutex_) = 0;
  absl::Status status_ ABSL_GUARDED_BY(mutex_);
};

absl::Status Aggregation::Begin() {
  if (stream_ == nullptr) {
    return Error(kInvalidRequest, "a stream UDF is a module's function, named module.function");
  }
  RETURN_IF_ERROR(engine_.Once([&](Pass& pass) { return stream_->Begin(args_, pass.watch()); }));
  if (!stream_->divisible()) {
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
    ASSIGN_OR_RETURN(records, Feed(*stream_, std::move(records), reader_->computed(), output));
    reader_->PutBack(std::move(records));
    return absl::OkStatus();
  }
  done_ = true;
  return engine_.Once([&](Pass& pass) {
    return stream_->End(pass.watch(), [&](ValueView item) { output(item); });
  });
}

absl::StatusOr<std::vector<Record>> Aggregation::Feed(
    StreamRunner& stream, std::vector<Record> records, const sql::Computed& computed,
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
      const RecordCall call{set, pass.key(), record, {}, pass.now(), /*read_only=*/true};
      const absl::Status status =
          matches.ok() ? stream.Add(call, pass.watch(), emit) : matches.status();
      if (status.ok()) continue;
      failure = AtKey(status, pass.key());
      return;
    }
  };
  const absl::Status visited = engine_.Visit(selection_.target(), std::move(records), run);
  stream.Pause();
  RETURN_IF_ERROR(visited);
  RETURN_IF_ERROR(failure);
  return unreached;
}

}  // namespace perigee
