// The Lua that Perigee runs on the server. Users' text reaches it only as keys and arguments.
#pragma once

#include <cstdint>

#include "store/redis/client/command.h"

namespace perigee::redis {

// What the commit script does with a write. With none of them it only checks the condition.
enum WriteFlag : uint8_t {
  kJoins = 1,  // Of the same group as the write before.
  kStores = 2,
  kDeletes = 4,
  kCreates = 8,
  kExpires = 16,
  kExpiresSooner = 32,  // Than before, so the sweep must be told.
  kOnHash = 64,         // The key is an application's hash.
};

// What the commit script does besides the writes.
enum CommitFlag : uint8_t { kEmptiesCacheLog = 1, kWritesBarrier = 2 };

// Why the commit script refused a write.
enum Refusal : uint8_t { kChanged = 1, kNotAHash = 2 };

// The most that any of a commit's writes does. A server that is out of memory still deletes, and a
// replica still checks.
enum class Effect : uint8_t { kChecks, kFrees, kGrows };

// Keys: the records, the reservations, the cache log, the barrier, the guard. Arguments: what to
// store in each record; their expected revisions, 8 bytes each and zero for absent; their flags, a
// byte each; the store's name; the length of a base; the CommitFlags. Gives the index, from 0, and
// the Refusal of each write that has one. If it fails, each group is written whole or not at all.
//
// What to store in a hash is MessagePack: [[field, text...], [field to remove...], expiry], where
// the expiry is nil to keep it and 0 for never.
const Script& CommitScript(Effect effect);

// Keys: the reservations, the guard. Arguments: the record's name, the store's name, milliseconds.
// Gives 1 if the store holds the record now, and 0 if it has a place in the queue for it.
const Script& ReserveScript();

// Keys: the index, the guard. Arguments: the bound for ZRANGE BYLEX, the most keys, the most bytes.
// Gives whether the index ends there, the last key looked at, and then keys and records in turn.
const Script& ScanScript();

// Keys: partitions' expiries, the guard. Argument: the length of a base. Forgets some expired
// records, and gives 1 if there may be more.
const Script& SweepScript();

// Keys: hashes. Arguments: the bytes after which to stop, the most bytes in a hash. Gives for each
// hash that it reached nil, or 1 if it is too large, or [revision, expiry, [field, text...]].
const Script& ReadHashesScript();

// Arguments: pairs of a key and a sample command, such as "GET key". Gives for each 1 if the user
// may run it on that key, 0 if not, and -1 if the server has no such command.
const Script& PermissionsScript();

// Keys: the canary. Adds to its field `inside` by a transaction, and gives the new number.
const Script& CanaryScript();

}  // namespace perigee::redis
