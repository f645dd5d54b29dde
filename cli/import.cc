// perigee import
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <absl/cleanup/cleanup.h>

#include <cerrno>
#include <future>

#include "base/files.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/messages.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/transform/text_window.h"
#include "perigee/v1/records.pb.h"
#include "record/json.h"
#include "record/limits.h"
#include "record/ttl.h"

namespace perigee {
namespace {

// A line as `perigee export` writes it.
absl::Status ReadExported(const MapView& line, ValueView& key, ValueView& bins, int64_t& ttl) {
  for (const auto [name, value] : line) {
    const std::string_view field = name.is(Type::kString) ? name.as_string() : "";
    if (field == "key") {
      key = value;
    } else if (field == "bins") {
      bins = value;
    } else if (field != "ttl") {
      return Error(
          kInvalidValue,
          "a line has the fields key, ttl and bins, not {}; for plain objects, use --key-field",
          Printable(ToJson(name), 60));
    } else if (value.is(Type::kInt)) {
      ttl = value.as_int();
    } else if (!value.is_nil()) {
      return Error(kInvalidTtl, "ttl is a whole number, not a {}", TypeName(value.type()));
    }
  }
  if (!bins.is(Type::kMap)) {
    return Error(kInvalidValue, "bins must be an object, not {}", TypeName(bins.type()));
  }
  return CheckTtl(ttl);
}

// Whether JSON has more items than a record has bytes. Parsing it would take twenty times its size.
bool HasTooManyItems(std::string_view json) {
  if (json.size() <= kMaxRecordBytes) return false;
  size_t items = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    if (json[i] == '"') in_string = !in_string;
    if (!in_string && (json[i] == ',' || json[i] == '[')) ++items;
    if (json[i] == '\\') ++i;
  }
  return items > kMaxRecordBytes;
}

// Negative if the size is not known.
double PercentRead(int file) {
  struct stat about = {};
  if (fstat(file, &about) != 0 || !S_ISREG(about.st_mode) || about.st_size == 0) return -1;
  return 100.0 * static_cast<double>(lseek(file, 0, SEEK_CUR)) / static_cast<double>(about.st_size);
}

class ImportCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return connection_.WithFlags({
        {.name = "SET",
         .value = "NS.SET",
         .help = "Where the records go",
         .set = IntoSet(set_),
         .required = true},
        {"FILE", "PATH", "JSON Lines, as export writes them (default: standard input)",
         Into(path_)},
        {"--key-field", "NAME", "Each line is a record's bins, and this one is its key",
         Into(key_bin_)},
    });
  }

  absl::StatusOr<int> Run() override {
    ASSIGN_OR_RETURN(const Client client, connection_.Open());
    const int file = path_ == "-" ? dup(STDIN_FILENO) : open(path_.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return CannotRead(path_, errno);
    const absl::Cleanup closer = [file] { close(file); };
    batch_ = RequestFor<v1::BatchPutRequest>(set_);
    batch_.set_replace(true);
    sent_ = batch_;
    absl::Status status = ImportAll(client, file);
    // What came before a bad line is imported, so the file can be taken up from there.
    absl::Status sent = refused_ ? absl::OkStatus() : Send(client);
    sent.Update(AwaitSent());
    if (!sent.ok()) status = sent;
    PrintAside(fmt::format("Imported {}.\n", CountOfRecords(count_)));
    RETURN_IF_ERROR(status);
    return 0;
  }

 private:
  absl::Status AtLine(const absl::Status& status, size_t number) const {
    if (status.ok()) return status;
    return WithContext(status, fmt::format("{}:{}", path_ == "-" ? "stdin" : path_, number));
  }

  absl::Status ImportAll(const Client& client, int file) {
    constexpr int kBatchRecords = 2000;
    constexpr size_t kBatchBytes = size_t{4} << 20;
    constexpr size_t kMaxLineBytes = size_t{64} << 20;
    ProgressLine progress;
    const auto no_pause = [] { return absl::OkStatus(); };
    TextWindow in(file, no_pause);
    if (in.Has(1)) RETURN_IF_ERROR(RefuseUtf16(path_, in.text()));
    for (size_t bytes = 0, size = 0; in.Has(0); in.SkipLine(size)) {
      size = in.LineSize(kMaxLineBytes);
      if (size > kMaxLineBytes) {
        return AtLine(
            Error(kLimitExceeded, "the line is over the limit of {} bytes", kMaxLineBytes),
            in.line());
      }
      // On any line, since files get joined.
      const std::string_view line = WithoutBom(in.text().substr(0, size));
      if (line.find_first_not_of(" \t") == std::string_view::npos) continue;
      RETURN_IF_ERROR(AtLine(Add(line), in.line()));
      line_numbers_.push_back(in.line());
      bytes += size;
      if (batch_.records_size() < kBatchRecords && bytes < kBatchBytes) continue;
      RETURN_IF_ERROR(Send(client));
      progress.ShowCount(count_, PercentRead(file));
      bytes = 0;
    }
    return AtLine(in.status(), in.line());
  }

  absl::Status Add(std::string_view line) {
    if (HasTooManyItems(line)) {
      return Error(kLimitExceeded, "the record is over the limit of {} bytes", kMaxRecordBytes);
    }
    parsed_.Clear();
    RETURN_IF_ERROR(ReadJson(line, parsed_));
    ValueView bins = parsed_.view();
    if (!bins.is(Type::kMap)) {
      return Error(kInvalidValue, "a line must be an object, not {}", TypeName(bins.type()));
    }
    ValueView key;
    int64_t ttl = kTtlDefault;
    if (key_bin_.empty()) {
      RETURN_IF_ERROR(ReadExported(std::exchange(bins, {}).as_map(), key, bins, ttl));
    } else {
      key = bins.as_map()[key_bin_];
    }
    RETURN_IF_ERROR(CheckKey(key));
    // Putting it would delete the record that is there.
    bool has_bin = false;
    for (const auto [name, value] : bins.as_map()) has_bin = has_bin || !value.is_nil();
    if (!has_bin) return Error(kInvalidValue, "a record needs at least one bin");
    RETURN_IF_ERROR(CheckBins(bins.as_map()));
    v1::Record& record = *batch_.add_records();
    WriteKey(key, *record.mutable_key());
    WriteBins(bins.as_map(), v1::FORMAT_MSGPACK, record);
    record.set_ttl(ttl);
    return absl::OkStatus();
  }

  // Once the batch before it has been taken. The next is read while this one is on its way.
  absl::Status Send(const Client& client) {
    RETURN_IF_ERROR(AwaitSent());
    if (line_numbers_.empty()) return absl::OkStatus();
    sent_.Swap(&batch_);
    batch_.clear_records();
    sent_line_numbers_ = std::exchange(line_numbers_, {});
    call_ = std::async(std::launch::async, [this, client] {
      return client.Call("Records.BatchPut", sent_, reply_, kCallTimeout);
    });
    return absl::OkStatus();
  }

  absl::Status AwaitSent() {
    if (!call_.valid()) return absl::OkStatus();
    absl::Status first_failure = call_.get();
    if (!first_failure.ok()) reply_.Clear();
    for (int i = 0; i < reply_.results_size(); ++i) {
      if (reply_.results(i).has_error()) {
        first_failure.Update(AtLine(FromWire(reply_.results(i).error()), sent_line_numbers_.at(i)));
      } else {
        ++count_;
      }
    }
    refused_ = !first_failure.ok();
    return first_failure;
  }

  Connection connection_;
  SetName set_;
  std::string path_ = "-";
  std::string key_bin_;

  ValueWriter parsed_;
  v1::BatchPutRequest batch_;
  std::vector<size_t> line_numbers_;  // Of the batch's records.
  v1::BatchPutRequest sent_;
  std::vector<size_t> sent_line_numbers_;
  v1::RecordResults reply_;
  std::future<absl::Status> call_;
  bool refused_ = false;
  uint64_t count_ = 0;
};

}  // namespace

std::unique_ptr<Command> MakeImportCommand() { return std::make_unique<ImportCommand>(); }

}  // namespace perigee
