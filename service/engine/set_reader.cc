// A token is the list [set, cursor, unread keys, splits] and its checksum. It carries the splits
// since a store may divide the set differently the next time it is asked. Splits without a range
// whose partitions follow each other are one entry: [first partition, how many, range].
#include "service/engine/set_reader.h"

#include <absl/strings/escaping.h>

#include <algorithm>

#include "record/value_writer.h"

namespace perigee {
namespace {

std::string SetPath(const SetName& set) { return set.ns + "." + set.set; }

std::string ChecksumOf(ValueView value) { return fmt::format("{:016x}", HashKey(value)); }

bool IsListOf(ValueView value, std::initializer_list<Type> types) {
  if (!value.is(Type::kList) || value.as_list().size() != types.size()) return false;
  size_t index = 0;
  return std::ranges::all_of(types, [&](Type type) { return value.as_list()[index++].is(type); });
}

}  // namespace

absl::StatusOr<SetReader> SetReader::Open(const Selection& selection, const std::string& token) {
  SetReader reader(selection);
  if (token.empty()) {
    ASSIGN_OR_RETURN(const std::vector<Split> splits, selection.ListSplits());
    reader.splits_.assign(splits.begin(), splits.end());
  } else {
    RETURN_IF_ERROR(reader.Resume(token));
  }
  return reader;
}

absl::StatusOr<std::vector<Record>> SetReader::Next(size_t limit) {
  if (!unread_.empty()) return std::exchange(unread_, {});
  ASSIGN_OR_RETURN(ScanPage page, selection_->Scan(splits_.front(), cursor_, limit, computed_));
  cursor_ = page.last ? "" : std::move(page.cursor);
  if (page.last) splits_.pop_front();
  return std::move(page.records);
}

std::string SetReader::Token() const {
  if (done()) return "";
  ValueWriter out;
  out.BeginList();
  out.String(SetPath(selection_->target().name));
  out.String(cursor_);
  out.BeginList();
  for (const Record& record : unread_) out.Append(record.key());
  out.EndList();
  out.BeginList();
  for (size_t first = 0, count = 0; first < splits_.size(); first += count) {
    const Split& split = splits_[first];
    const auto continues = [&](const Split& next) {
      return split.range.empty() && next.range.empty() && next.partition == split.partition + count;
    };
    for (count = 1; first + count < splits_.size() && continues(splits_[first + count]);) ++count;
    out.BeginList();
    out.Int(split.partition);
    out.Int(static_cast<int64_t>(count));
    out.String(split.range);
    out.EndList();
  }
  out.EndList();
  out.EndList();
  return absl::WebSafeBase64Escape(ChecksumOf(out.view()).append(out.view().encoded()));
}

absl::Status SetReader::Resume(const std::string& token) {
  constexpr size_t kChecksumBytes = 16;
  absl::Status refusal =
      Error(kInvalidRequest, "resume_token is not one that a query on this set gave");
  std::string bytes;
  if (!absl::WebSafeBase64Unescape(token, &bytes) || bytes.size() <= kChecksumBytes) return refusal;
  const ValueView place(std::string_view(bytes).substr(kChecksumBytes));
  if (!bytes.starts_with(ChecksumOf(place)) || !IsWellFormed(place.encoded()) ||
      !IsListOf(place, {Type::kString, Type::kString, Type::kList, Type::kList})) {
    return refusal;
  }
  const ListView parts = place.as_list();
  if (parts[0].as_string() != SetPath(selection_->target().name)) return refusal;
  cursor_ = parts[1].as_string();

  int64_t room = kPartitions;
  for (const ValueView entry : parts[3].as_list()) {
    if (!IsListOf(entry, {Type::kInt, Type::kInt, Type::kString})) return refusal;
    const ListView run = entry.as_list();
    const int64_t first = run[0].as_int();
    const int64_t count = run[1].as_int();
    if (count < 1 || count > room || first < 0 || first > kPartitions - count) return refusal;
    room -= count;
    for (int64_t partition = first; partition < first + count; ++partition) {
      splits_.push_back({static_cast<uint32_t>(partition), std::string(run[2].as_string())});
    }
  }

  std::vector<ValueView> keys;
  for (const ValueView key : parts[2].as_list()) {
    if (!IsKey(key) || keys.size() == kMaxBatchRecords) return refusal;
    keys.push_back(key);
  }
  if (keys.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(unread_, selection_->Read(keys, computed_));
  std::erase_if(unread_, [](const Record& record) { return !record; });
  return absl::OkStatus();
}

}  // namespace perigee
