// RocksDB's keys, which are part of the stored format. A prefix is: namespace, 0, set, 0,
// partition (1 byte).
//
//   prefix, the encoded key              Record::stored()
//   0xff, 'e', a number (20 digits)      a journal entry (journal.h): a list of records
//   0xff, 'c', partition (3 digits)      the first entry that counts for that partition, as text
//
// A record in the journal replaces the one under its own key. Format 2 also had keys that start
// with 0xfe: see migration.h.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "record/key.h"

namespace perigee {

inline std::string NamespacePrefix(const std::string& ns) { return ns + '\0'; }

inline void AppendPartitionPrefix(const SetName& set, uint32_t partition, std::string& out) {
  static_assert(kPartitions <= 256);
  out += set.ns;
  out += '\0';
  out += set.set;
  out += '\0';
  out += static_cast<char>(partition);
}

inline void AppendStorageKey(const SetName& set, uint32_t partition, ValueView key,
                             std::string& out) {
  AppendPartitionPrefix(set, partition, out);
  out += key.encoded();
}

// Starts with no value's tag.
inline constexpr std::string_view kPastEveryKey = "\xff";
// The keys below this one, and no others, are those of records.
inline constexpr std::string_view kPastEveryRecord = "\xfe";

inline constexpr char kJournalPrefix = '\xff';

inline std::string JournalKey(uint64_t number) {
  return kJournalPrefix + fmt::format("e{:020}", number);
}

inline std::string CheckpointKey(uint32_t partition) {
  return kJournalPrefix + fmt::format("c{:03}", partition);
}

// A prefix, read back.
struct StoredPrefix {
  // `size` is 0 if `key` does not start with one.
  explicit StoredPrefix(std::string_view key) {
    const size_t ns_end = key.find('\0');
    const size_t set_end = ns_end == key.npos ? ns_end : key.find('\0', ns_end + 1);
    if (set_end == key.npos || set_end + 1 == key.size()) return;
    ns = key.substr(0, ns_end);
    set = key.substr(ns_end + 1, set_end - ns_end - 1);
    partition = static_cast<uint8_t>(key[set_end + 1]);
    size = set_end + 2;
  }
  SetName name() const { return {std::string(ns), std::string(set)}; }

  std::string_view ns;
  std::string_view set;
  uint32_t partition = 0;
  size_t size = 0;
};

}  // namespace perigee
