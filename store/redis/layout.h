// The names of Perigee's keys in Redis. They are part of the stored format: see docs/redis.md.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <vector>

#include "record/key.h"
#include "store/redis/client/command.h"

namespace perigee::redis {

// A shard is the partitions whose keys one command may name: in a cluster each partition is a
// shard, and otherwise they all are shard 0.
class Layout {
 public:
  Layout(std::string prefix, bool cluster) : prefix_(std::move(prefix)), cluster_(cluster) {
    for (uint32_t partition = 0; partition < kPartitions; ++partition) {
      const std::string tag = fmt::format("{:02x}", partition);
      bases_.push_back(fmt::format("{}{{{}}}", prefix_, tag));
      slots_.push_back(SlotOfTag(tag));
    }
  }

  bool cluster() const { return cluster_; }
  uint32_t shards() const { return cluster_ ? kPartitions : 1; }
  uint32_t ShardOf(uint32_t partition) const { return cluster_ ? partition : 0; }
  uint16_t SlotOf(uint32_t shard) const { return slots_[shard]; }

  const std::string& prefix() const { return prefix_; }
  // How every key of the partition starts. All bases have the same length.
  const std::string& Base(uint32_t partition) const { return bases_[partition]; }

  // The keys of a set's records in a partition. A record's name is this and its encoded key.
  std::string Index(const SetName& set, uint32_t partition) const {
    return Base(partition) + set.ns + ':' + set.set + '\0';
  }
  std::string Reservations(uint32_t shard) const { return Base(shard) + "reserved"; }
  // A stream by which servers of release 0.1 keep a cache of records: see the commit script.
  std::string CacheLog(uint32_t shard) const { return Base(shard) + "commits"; }
  // Written so that there is something for replicas to confirm, and gone a second later.
  std::string Barrier(uint32_t shard) const { return Base(shard) + "barrier"; }
  // Shows whether a restart has dropped transactions: see store/redis/inspection.cc.
  std::string Canary(uint32_t shard) const { return Base(shard) + "canary"; }
  std::string Format() const { return Base(0) + "format"; }
  // Never written. While a slot migrates, a cluster refuses any script that names both this key
  // and another, so none runs with half of its keys on another node.
  std::string MigrationGuard(uint32_t shard) const { return Base(shard) + "guard"; }

  // After a base. The scripts know these names too.
  static constexpr std::string_view kSets = "sets";
  static constexpr std::string_view kExpiries = "expiries";

  // Adds the key with this ending in each partition of the shard.
  void AddKeys(Command& command, uint32_t shard, std::string_view ending) const {
    command.slot = SlotOf(shard);
    for (uint32_t i = 0; i < partitions_per_shard(); ++i) command.Add(Base(shard + i), ending);
  }
  uint32_t partitions_per_shard() const { return kPartitions / shards(); }

 private:
  std::string prefix_;
  bool cluster_;
  std::vector<std::string> bases_;
  std::vector<uint16_t> slots_;
};

// Adds records' names to commands, without building each one.
class RecordNamer {
 public:
  explicit RecordNamer(const Layout& layout) : layout_(layout) {}

  void Add(Command& command, const SetName& set, uint32_t partition, ValueView key) {
    if (set_ != &set) index_ = layout_.Index(set, partition);
    set_ = &set;
    const std::string& base = layout_.Base(partition);
    base.copy(index_.data(), base.size());
    command.Add(index_, key.encoded());
  }

 private:
  const Layout& layout_;
  const SetName* set_ = nullptr;
  std::string index_;
};

}  // namespace perigee::redis
