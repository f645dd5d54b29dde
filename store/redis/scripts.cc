#include "store/redis/scripts.h"

#include <initializer_list>
#include <string>

namespace perigee::redis {
namespace {

// With a "#!" line, a script that the server's state forbids (out of memory, a replica, a failed
// disk) is refused before it starts, and one that has started is not stopped for it.
Script Assemble(std::string_view flags, std::initializer_list<std::string_view> parts) {
  std::string source = "#!lua flags=" + std::string(flags) + "\nlocal call = redis.call\n";
  for (const std::string_view part : parts) source += part;
  return Script(std::move(source));
}

constexpr std::string_view kClockLua = R"lua(
local function now_ms()
  local time = call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end
)lua";

// `base` is the length of the part of a name that says its partition.
constexpr std::string_view kIndexLua = R"lua(
local function parts_of(name, base)
  local nul = name:find('\0', base + 1, true)
  return name:sub(1, base), name:sub(1, nul), name:sub(nul + 1)
end

local listed = {}
local function add_to_index(name, base)
  local partition, index, key = parts_of(name, base)
  call('ZADD', index, '0', key)
  if not listed[index] then
    listed[index] = true
    call('SADD', partition .. 'sets', index:sub(base + 1, -2))
  end
end

local function remove_from_index(name, base)
  local partition, index, key = parts_of(name, base)
  call('ZREM', index, key)
  call('ZREM', partition .. 'expiries', name:sub(base + 1))
  if call('EXISTS', index) == 0 then
    listed[index] = nil
    call('SREM', partition .. 'sets', index:sub(base + 1, -2))
  end
end
)lua";

// A record's queue is a list of {store, deadline}. The first whose deadline has not passed holds
// it.
constexpr std::string_view kQueueLua = R"lua(
local function live_queue(packed, now)
  local queue = {}
  for _, place in ipairs(packed and cmsgpack.unpack(packed) or {}) do
    if place[2] > now then queue[#queue + 1] = place end
  end
  return queue
end

local function save_queue(reservations, name, queue)
  if #queue == 0 then return call('HDEL', reservations, name) end
  call('HSET', reservations, name, cmsgpack.pack(queue))
end
)lua";

// A hash has no revision of its own, so a digest of its fields and expiry serves as one.
constexpr std::string_view kHashLua = R"lua(
local function revision_of(fields, expiry)
  local names, texts = {}, {}
  for i = 1, #fields, 2 do names[#names + 1], texts[fields[i]] = fields[i], fields[i + 1] end
  table.sort(names)  -- HGETALL's order can change when the hash does not.
  local content = {expiry}
  for i, name in ipairs(names) do content[2 * i], content[2 * i + 1] = name, texts[name] end
  local digest = redis.sha1hex(cmsgpack.pack(content))
  return struct.pack('I4I4', tonumber(digest:sub(1, 8), 16), tonumber(digest:sub(9, 16), 16))
end
)lua";

// A script that fails keeps what it has written. So this one first does all that can fail and is
// harmless on its own, and then changes the records, with commands that are known to be allowed.
constexpr std::string_view kCommitLua = R"lua(
local JOINS, STORES, DELETES, CREATES, EXPIRES, EXPIRES_SOONER, ON_HASH = 1, 2, 4, 8, 16, 32, 64
local EMPTIES_CACHE_LOG, WRITES_BARRIER = 1, 2
local CHANGED, NOT_A_HASH = 1, 2
local ABSENT = '\0\0\0\0\0\0\0\0'
local SLICE = 4000  -- unpack gives fewer than 8000 values.
local KEYS, ARGV, sub, byte, band = KEYS, ARGV, string.sub, string.byte, bit.band

local count = #KEYS - 4
local reservations, cache_log, barrier = KEYS[count + 1], KEYS[count + 2], KEYS[count + 3]
local expected, all_flags, me = ARGV[count + 1], ARGV[count + 2], ARGV[count + 3]
local base, commit_flags = tonumber(ARGV[count + 4]), tonumber(ARGV[count + 5])

-- The answers of a command, such as MGET, for all the records' names.
local function ask_for_each(command, key)
  local all
  for from = 1, count, SLICE do
    local to = math.min(count, from + SLICE - 1)
    local some
    if key then some = call(command, key, unpack(KEYS, from, to))
    else some = call(command, unpack(KEYS, from, to)) end
    if from == 1 then all = some
    else
      for i = 1, #some do all[from + i - 1] = some[i] end
    end
  end
  return all
end

local stored, queues, now

local function refusal_of(i, flags)
  local revision = ABSENT
  if flags >= ON_HASH then
    local kind = call('TYPE', KEYS[i]).ok
    if kind == 'hash' then
      revision = revision_of(call('HGETALL', KEYS[i]), call('PEXPIRETIME', KEYS[i]))
    elseif kind ~= 'none' and band(flags, CREATES) ~= 0 then
      return NOT_A_HASH
    end
  elseif stored[i] then
    revision = sub(stored[i], 2, 9)
  end
  if revision ~= sub(expected, 8 * i - 7, 8 * i) then return CHANGED end
  if queues and queues[i] and band(flags, STORES + DELETES) ~= 0 then
    local holder = live_queue(queues[i], now)[1]
    if holder and holder[1] ~= me then return CHANGED end
  end
end

-- What changes the records: one MSET, and then other commands.
local plain, plain_size, commands, deleted = {}, 0, {}, {}

-- A command that is the whole of its group need not be checked: it happens or it does not.
local function plan(alone, command)
  if not alone and not redis.acl_check_cmd(unpack(command)) then
    error('the user may not run ' .. command[1], 0)
  end
  commands[#commands + 1] = command
end

local function plan_on_hash(command, name, items)
  for from = 1, #items, SLICE do
    plan(false, {command, name, unpack(items, from, math.min(#items, from + SLICE - 1))})
  end
end

local function plan_hash_change(name, change)
  -- In this order, the hash never becomes empty, which would drop its expiry.
  local fields = change[1]
  plan_on_hash('HSET', name, fields)
  -- HSET drops a field's own expiry, on servers that have those. The check raises on the others.
  if pcall(redis.acl_check_cmd, 'HPEXPIRETIME', name, 'FIELDS', '1', '') then
    for i = 1, #fields, 2 do
      local expiry = call('HPEXPIRETIME', name, 'FIELDS', '1', fields[i])[1]
      if expiry > 0 then
        plan(false, {'HPEXPIREAT', name, string.format('%d', expiry), 'FIELDS', '1', fields[i]})
      end
    end
  end
  plan_on_hash('HDEL', name, change[2])
  if change[3] == 0 then plan(false, {'PERSIST', name})
  elseif change[3] then plan(false, {'PEXPIREAT', name, change[3]}) end
end

-- An entry in an index whose record never follows is passed over.
local function plan_write(i, flags, alone)
  if band(flags, STORES + DELETES) == 0 then return end
  local name, value = KEYS[i], ARGV[i]
  if queues and queues[i] then
    local queue = live_queue(queues[i], now)
    table.remove(queue, 1)
    save_queue(reservations, name, queue)
  end
  if band(flags, DELETES) ~= 0 then
    if flags < ON_HASH then deleted[#deleted + 1] = name end
    return plan(alone, {'DEL', name})
  end
  if flags >= ON_HASH then return plan_hash_change(name, cmsgpack.unpack(value)) end

  if band(flags, CREATES) ~= 0 then add_to_index(name, base) end
  if band(flags, EXPIRES) ~= 0 then
    local expiry = string.format('%d', math.max(1, (struct.unpack('<i8', value, 10))))
    if band(flags, EXPIRES_SOONER) ~= 0 then
      call('ZADD', sub(name, 1, base) .. 'expiries', expiry, sub(name, base + 1))
    end
    plan(alone, {'SET', name, value, 'PXAT', expiry})
  elseif plain_size < SLICE then
    plain[plain_size + 1], plain[plain_size + 2], plain_size = name, value, plain_size + 2
  else
    plan(alone, {'SET', name, value})
  end
end

local refusals = {}

local function plan_all()
  stored = ask_for_each('MGET')
  if call('EXISTS', reservations) == 1 then
    queues, now = ask_for_each('HMGET', reservations), now_ms()
  end

  -- The common case, an update on its own with no TTL, has a short path. It compares revisions as
  -- doubles, which makes no strings; one that is a NaN just takes the long path.
  local decode, flag_list, doubles = struct.unpack, {}, {}
  if 2 * count <= SLICE then
    flag_list, doubles = {byte(all_flags, 1, count)}, {decode(('d'):rep(count), expected)}
  end

  local first = 1
  while first <= count do
    local last, record = first, stored[first]
    if flag_list[first] == STORES and (flag_list[first + 1] or 0) % 2 ~= JOINS and record
        and #record > 9 and decode('d', record, 2) == doubles[first]
        and not (queues and queues[first]) then
      plain[plain_size + 1] = KEYS[first]
      plain[plain_size + 2] = ARGV[first]
      plain_size = plain_size + 2
    else
      while last < count and band(byte(all_flags, last + 1), JOINS) ~= 0 do last = last + 1 end
      local refused = #refusals
      for i = first, last do
        local refusal = refusal_of(i, byte(all_flags, i))
        if refusal then
          refusals[#refusals + 1] = i - 1
          refusals[#refusals + 1] = refusal
        end
      end
      if refused == #refusals then
        for i = first, last do plan_write(i, byte(all_flags, i), first == last) end
      end
    end
    first = last + 1
  end
end

local begun, failure = pcall(function()
  plan_all()
  -- A server of release 0.1 trusts its cache for as long as it finds its place in this log.
  if band(commit_flags, EMPTIES_CACHE_LOG) ~= 0 then
    call('XADD', cache_log, 'NOMKSTREAM', 'MAXLEN', '0', '*', 'marks', '')
  end
  if band(commit_flags, WRITES_BARRIER) ~= 0 then call('SET', barrier, '', 'PX', '1000') end
  if plain_size > 0 then call('MSET', unpack(plain, 1, plain_size)) end
end)
if not begun then
  return redis.error_reply('ERR nothing was written: ' .. tostring(failure.err or failure))
end

for _, command in ipairs(commands) do call(unpack(command)) end
for _, name in ipairs(deleted) do remove_from_index(name, base) end
return refusals
)lua";

constexpr std::string_view kReserveLua = R"lua(
local reservations, name, me, duration = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])
local now = now_ms()

-- Queues that nobody came back to go faster than they can come.
local others = call('HRANDFIELD', reservations, 2, 'WITHVALUES')
for i = 1, #others, 2 do
  if #live_queue(others[i + 1], now) == 0 then call('HDEL', reservations, others[i]) end
end

local queue = live_queue(call('HGET', reservations, name), now)
local place = 1
while queue[place] and queue[place][1] ~= me do place = place + 1 end
if duration > 0 then queue[place] = {me, now + duration} else table.remove(queue, place) end
save_queue(reservations, name, queue)
if duration > math.max(0, call('PTTL', reservations)) then call('PEXPIRE', reservations, duration) end
return (place == 1 or duration <= 0) and 1 or 0
)lua";

constexpr std::string_view kScanLua = R"lua(
local index, limit, room = KEYS[1], tonumber(ARGV[2]), tonumber(ARGV[3])
local keys = call('ZRANGE', index, ARGV[1], '+', 'BYLEX', 'LIMIT', 0, limit + 1)
local page, size, seen = {0, ''}, 2, 0
while seen < limit and seen < #keys and room >= 0 do
  seen = seen + 1
  local record = call('GET', index .. keys[seen])
  if record then
    page[size + 1], page[size + 2], size = keys[seen], record, size + 2
    room = room - #record
  end
end
page[1], page[2] = seen == #keys and 1 or 0, keys[seen] or ''
return page
)lua";

// An entry says when to look at a record, which may have been given longer to live since.
constexpr std::string_view kSweepLua = R"lua(
local base, now, budget = tonumber(ARGV[1]), now_ms(), 500
for i = 1, #KEYS - 1 do
  local due = call('ZRANGE', KEYS[i], '-inf', now - 1, 'BYSCORE', 'LIMIT', 0, budget)
  for _, entry in ipairs(due) do
    local name = KEYS[i]:sub(1, base) .. entry
    local expiry = call('PEXPIRETIME', name)
    if expiry == -2 then remove_from_index(name, base)
    elseif expiry == -1 then call('ZREM', KEYS[i], entry)
    else call('ZADD', KEYS[i], expiry, entry) end
  end
  budget = budget - #due
  if budget == 0 then return 1 end
end
return 0
)lua";

constexpr std::string_view kReadHashesLua = R"lua(
local room, most = tonumber(ARGV[1]), tonumber(ARGV[2])
local hashes = {}
for i, name in ipairs(KEYS) do
  hashes[i] = false
  if call('TYPE', name).ok == 'hash' then
    -- A field takes at least 8 bytes of a record this large.
    local size = 8 * call('HLEN', name)
    local fields = size <= most and call('HGETALL', name) or {}
    for j = 1, #fields do size = size + #fields[j] end
    if size > most then
      hashes[i] = 1
      break
    end
    local expiry = call('PEXPIRETIME', name)
    hashes[i] = {revision_of(fields, expiry), math.max(expiry, 0), fields}
    room = room - size
    if room < 0 then break end
  end
end
return hashes
)lua";

constexpr std::string_view kPermissionsLua = R"lua(
local answers = {}
for i = 1, #ARGV, 2 do
  local words = {}
  for word in ARGV[i + 1]:gmatch('%S+') do words[#words + 1] = word == 'key' and ARGV[i] or word end
  local known, allowed = pcall(redis.acl_check_cmd, unpack(words))
  answers[#answers + 1] = not known and -1 or allowed and 1 or 0
end
return answers
)lua";

// A script's writes are logged as a transaction only if there are several.
constexpr std::string_view kCanaryLua = R"lua(
call('HINCRBY', KEYS[1], 'inside', 1)
return call('HINCRBY', KEYS[1], 'inside', 1)
)lua";

}  // namespace

const Script& CommitScript(Effect effect) {
  const auto with = [](std::string_view flags) {
    return Assemble(flags, {kClockLua, kIndexLua, kQueueLua, kHashLua, kCommitLua});
  };
  static const Script kScripts[] = {with("no-writes"), with("allow-oom"), with("")};
  return kScripts[static_cast<size_t>(effect)];
}

const Script& ReserveScript() {
  static const Script kScript = Assemble("", {kClockLua, kQueueLua, kReserveLua});
  return kScript;
}

const Script& ScanScript() {
  static const Script kScript = Assemble("no-writes", {kScanLua});
  return kScript;
}

const Script& SweepScript() {
  static const Script kScript = Assemble("allow-oom", {kClockLua, kIndexLua, kSweepLua});
  return kScript;
}

const Script& ReadHashesScript() {
  static const Script kScript = Assemble("no-writes", {kHashLua, kReadHashesLua});
  return kScript;
}

const Script& PermissionsScript() {
  static const Script kScript = Assemble("no-writes", {kPermissionsLua});
  return kScript;
}

const Script& CanaryScript() {
  static const Script kScript = Assemble("allow-oom", {kCanaryLua});
  return kScript;
}

}  // namespace perigee::redis
