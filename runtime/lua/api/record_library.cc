// `record`, `aerospike` and the record itself.

#include <algorithm>

#include "record/ttl.h"
#include "runtime/library/hash.h"
#include "runtime/lua/api/libraries.h"
#include "runtime/lua/call_log.h"
#include "runtime/lua/record_draft.h"
#include "runtime/lua/values/convert.h"

namespace perigee::lua {
namespace {

// Aerospike counts time from the start of 2010.
constexpr UnixMillis kAerospikeEpoch = 1'262'304'000'000;

struct Database : Object {
  static constexpr Kind kKind = Kind::kAerospike;
  static constexpr int kUserValues = 0;

  explicit Database(CallLog* call_log) : Object(kKind), log(call_log) {}

  CallLog* log;
};

RecordDraft& TheRecord(lua_State* state) { return RecordDraft::At(state, 1); }

template <typename Number>
int ReturnInteger(lua_State* state, Number number) {
  PushInteger(state, static_cast<lua_Integer>(number));
  return 1;
}

int RecordIndex(lua_State* state) {
  RecordDraft& draft = TheRecord(state);
  if (lua_isnil(state, 2)) return 0;
  CheckText(state, 2);
  draft.Get();
  return 1;
}

int RecordAssign(lua_State* state) {
  RecordDraft& draft = TheRecord(state);
  CheckText(state, 2);
  draft.Set();
  return 0;
}

int RecordLength(lua_State* state) { return ReturnInteger(state, TheRecord(state).seen_count()); }

// Its upvalues are the names that the loop began with, and how many of them it has passed.
int RecordStep(lua_State* state) {
  RecordDraft& draft = TheRecord(state);
  for (lua_Integer i = lua_tointeger(state, lua_upvalueindex(2)) + 1;; ++i) {
    lua_settop(state, 1);
    if (lua_rawgeti(state, lua_upvalueindex(1), i) == LUA_TNIL) return 0;
    draft.Get();
    if (lua_isnil(state, -1)) continue;
    lua_pushinteger(state, i);
    lua_replace(state, lua_upvalueindex(2));
    return 2;
  }
}

int RecordPairs(lua_State* state) {
  TheRecord(state).PushNames(RecordDraft::View::kSeen);
  lua_pushinteger(state, 0);
  lua_pushcclosure(state, RecordStep, 2);
  lua_pushvalue(state, 1);
  return 2;
}

int RecordGeneration(lua_State* state) {
  const Record& record = TheRecord(state).call().record;
  return ReturnInteger(state, record ? record.generation() : 0);
}

int RecordTtl(lua_State* state) {
  const RecordCall& call = TheRecord(state).call();
  const bool expires = call.record && call.record.expires() != 0;
  return ReturnInteger(state, expires ? TtlOf(call.record, call.now) : 0);
}

int RecordUpdateTime(lua_State* state) {
  const Record& record = TheRecord(state).call().record;
  return ReturnInteger(state,
                       record ? std::max<int64_t>(record.updated() - kAerospikeEpoch, 0) : 0);
}

int RecordSize(lua_State* state) {
  const Record& record = TheRecord(state).call().record;
  return ReturnInteger(state, record ? record.key().encoded().size() + record.stored().size() : 0);
}

int RecordKey(lua_State* state) {
  const RecordDraft& draft = TheRecord(state);
  PushCopy(state, draft.found_or_created() ? draft.call().key : ValueView());
  return 1;
}

int RecordSetName(lua_State* state) {
  const RecordDraft& draft = TheRecord(state);
  if (draft.found_or_created() && !draft.call().set.set.empty()) {
    PushText(state, draft.call().set.set);
  } else {
    lua_pushnil(state);
  }
  return 1;
}

// RIPEMD-160 of the set's name, Aerospike's number for the key's type, and the key.
int RecordDigest(lua_State* state) {
  const RecordCall& call = TheRecord(state).call();
  if (!IsKey(call.key)) {
    lua_pushnil(state);
    return 1;
  }
  std::string input = call.set.set;
  if (call.key.is(Type::kInt)) {
    input += '\1';
    for (int shift = 56; shift >= 0; shift -= 8) {
      input += static_cast<char>(call.key.as_int() >> shift);
    }
  } else {
    input += call.key.is(Type::kString) ? '\3' : '\4';
    input += call.key.as_string();
  }
  library::DigestBuffer buffer;
  PushBlob(state, Kind::kBytes,
           Obey(state, library::DigestOf(library::Digest::kRipemd160, input, buffer)));
  return 1;
}

int RecordBinCount(lua_State* state) {
  return ReturnInteger(state, TheRecord(state).saved_count());
}

int RecordBinNames(lua_State* state) {
  TheRecord(state).PushNames(RecordDraft::View::kSaved);
  return 1;
}

int RecordSetTtl(lua_State* state) {
  RecordDraft& draft = TheRecord(state);
  const int64_t ttl = IntegerOrZero(state, 2);
  // Aerospike's TTLs are unsigned, so modules also write -1 and -2 as 0xFFFFFFFF and 0xFFFFFFFE.
  const bool is_unsigned = ttl == UINT32_MAX || ttl == UINT32_MAX - 1;
  draft.set_ttl(is_unsigned ? static_cast<int32_t>(ttl) : ttl);
  return 0;
}

// A record's key is its address here, so it stays.
int RecordDropKey(lua_State* state) {
  TheRecord(state);
  return 0;
}

RecordDraft& RecordOfMethod(lua_State* state) {
  Check<Database>(state, 1);
  return RecordDraft::At(state, 2);
}

template <int (RecordDraft::*kWrite)()>
int DatabaseWrite(lua_State* state) {
  return ReturnInteger(state, (RecordOfMethod(state).*kWrite)());
}

int DatabaseExists(lua_State* state) {
  lua_pushboolean(state, RecordOfMethod(state).exists() ? 1 : 0);
  return 1;
}

// For methods that do nothing in Aerospike either.
template <int kAnswer>
int DatabaseConstant(lua_State* state) {
  RecordOfMethod(state);
  return ReturnInteger(state, kAnswer);
}

int DatabaseTime(lua_State* state) { return ReturnInteger(state, NowMillis()); }

int DatabaseLog(lua_State* state) {
  CallLog& log = *Check<Database>(state, 1).log;
  const auto level = static_cast<LogLevel>(std::clamp<lua_Integer>(IntegerOrZero(state, 2), 1, 4));
  if (lua_isnoneornil(state, 3)) return 0;
  luaL_tolstring(state, 3, nullptr);
  log.Add(level, CheckText(state, lua_gettop(state)));
  return 0;
}

}  // namespace

void OpenRecordApi(lua_State* state, CallLog& log) {
  static constexpr luaL_Reg kMetamethods[] = {{"__index", RecordIndex},
                                              {"__newindex", RecordAssign},
                                              {"__len", RecordLength},
                                              {"__pairs", RecordPairs},
                                              {}};
  static constexpr luaL_Reg kFunctions[] = {{"gen", RecordGeneration},
                                            {"ttl", RecordTtl},
                                            {"last_update_time", RecordUpdateTime},
                                            {"key", RecordKey},
                                            {"setname", RecordSetName},
                                            {"digest", RecordDigest},
                                            {"numbins", RecordBinCount},
                                            {"bin_names", RecordBinNames},
                                            {"size", RecordSize},
                                            {"memory_size", RecordSize},
                                            {"device_size", RecordSize},
                                            {"set_ttl", RecordSetTtl},
                                            {"drop_key", RecordDropKey},
                                            {}};
  static constexpr luaL_Reg kMethods[] = {{"exists", DatabaseExists},
                                          {"create", DatabaseWrite<&RecordDraft::Create>},
                                          {"update", DatabaseWrite<&RecordDraft::Update>},
                                          {"remove", DatabaseWrite<&RecordDraft::Remove>},
                                          {"log", DatabaseLog},
                                          {"get_current_time", DatabaseTime},
                                          {"get_config", DatabaseConstant<0>},
                                          {"set_context", DatabaseConstant<2>},
                                          {}};
  lua_pushlightuserdata(state, nullptr);
  DefineKind(state, Kind::kRecord, kMetamethods);
  lua_setmetatable(state, -2);  // For every light userdata.
  DefineLibrary(state, "record", kFunctions);

  DefineLibrary(state, "Aerospike", kMethods);
  DefineKind(state, Kind::kAerospike, nullptr);
  for (const char* field : {"__index", "__metatable"}) {
    lua_getglobal(state, "Aerospike");
    lua_setfield(state, -2, field);
  }
  PushNew<Database>(state, &log);
  lua_setglobal(state, "aerospike");
  lua_pop(state, 2);
}

}  // namespace perigee::lua
