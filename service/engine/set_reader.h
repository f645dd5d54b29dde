#pragma once

#include <deque>
#include <string>
#include <vector>

#include "service/engine/selection.h"

namespace perigee {

// Reads a selection's splits in turn, and can name its place so that another process goes on from
// there. Its operations wait for the store.
class SetReader {
 public:
  // From the start, for the empty token. The selection must outlive the reader.
  static absl::StatusOr<SetReader> Open(const Selection& selection, const std::string& token);

  bool done() const { return splits_.empty() && unread_.empty(); }

  // What was put back or, if nothing was, the next page. Requires !done().
  absl::StatusOr<std::vector<Record>> Next(size_t limit);
  // For the records of the last Next.
  const sql::Computed& computed() const { return computed_; }
  // Records from the last Next that were not used. Stores promise no order within a page, so a
  // token lists their keys.
  void PutBack(std::vector<Record> records) { unread_ = std::move(records); }

  std::span<const Record> unread() const { return unread_; }

  // Empty when done().
  std::string Token() const;

 private:
  explicit SetReader(const Selection& selection) : selection_(&selection) {}

  absl::Status Resume(const std::string& token);

  const Selection* selection_;
  std::deque<Split> splits_;
  std::string cursor_;  // In the first split.
  std::vector<Record> unread_;
  sql::Computed computed_;
};

}  // namespace perigee
