#include "store/rocks/cursors.h"

#include "store/rocks/layout.h"
#include "store/rocks/options.h"

namespace perigee {

absl::Status DamagedPackError() { return Error(kDataCorrupt, "a pack of records is damaged"); }

LooseCursor::LooseCursor(rocksdb::DB& db, rocksdb::ReadOptions options, const std::string& prefix,
                         std::string_view begin, std::string_view end)
    : prefix_size_(prefix.size()), end_(prefix + std::string(end)), upper_bound_(end_) {
  options.total_order_seek = true;
  options.iterate_upper_bound = &upper_bound_;
  at_.reset(db.NewIterator(options));
  if (begin >= end) return;
  at_->Seek(prefix + std::string(begin));
  Load();
}

void LooseCursor::Load() {
  valid_ = at_->Valid();
  if (valid_)
    record_ = {at_->key().ToStringView().substr(prefix_size_), at_->value().ToStringView()};
}

absl::Status LooseCursor::status() const { return FromRocks(at_->status()); }

PackCursor::PackCursor(rocksdb::DB& db, rocksdb::ReadOptions options) {
  options.prefix_same_as_start = true;
  at_.reset(db.NewIterator(options));
}

void PackCursor::SeekPack(std::string_view prefix, std::string_view key) {
  target_.assign(1, kPackPrefix).append(prefix).append(key);
  at_->Seek(target_);
  Load();
}

void PackCursor::Seek(std::string_view prefix, std::string_view key) {
  SeekPack(prefix, key);
  while (valid_ && record_.key < key) Next();
}

void PackCursor::NextPack() {
  while (list_.Next(record_)) {
  }
  damaged_ |= list_.damaged();
  at_->Next();
  Load();
}

void PackCursor::Load() {
  valid_ = !damaged_ && at_->Valid();
  if (!valid_) return;
  valid_ = UnpackList(at_->value().ToStringView(), unpacked_);
  list_ = RecordListReader(unpacked_);
  valid_ = valid_ && list_.Next(record_);
  damaged_ = !valid_;  // No pack is empty.
}

absl::Status PackCursor::status() const {
  return damaged_ ? DamagedPackError() : FromRocks(at_->status());
}

}  // namespace perigee
