// What modules can call. Each function adds its part to the globals; docs/lua.md describes them.
#pragma once

#include <cstdint>

#include "runtime/lua/host.h"

namespace perigee::lua {

class CallLog;

// The allowed parts of Lua's own libraries. Comes first.
void OpenStandard(lua_State* state);
void OpenLoggers(lua_State* state, CallLog& log);
void OpenList(lua_State* state);
void OpenMap(lua_State* state);
void OpenIterator(lua_State* state);
void OpenBytes(lua_State* state);
void OpenGeoJson(lua_State* state);
// `record` and `aerospike`.
void OpenRecordApi(lua_State* state, CallLog& log);

// For the libraries' use of each other.

enum class Yield : uint8_t { kKeys, kValues, kPairs };
// Pushes a step function and an iterator over the list or map at stack position 1. Returns 2.
int PushIteration(lua_State* state, Yield yield);

// table.insert and table.remove, for the list at stack position 1.
int InsertIntoList(lua_State* state);
int RemoveFromList(lua_State* state);

}  // namespace perigee::lua
