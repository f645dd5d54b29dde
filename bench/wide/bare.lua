-- lua5.4 bare.lua SETUP FUNCTION SIZE
--
-- Runs a function of functions.lua with plain tables for the record, lists and maps, and no saving.
-- Prints the microseconds that a call takes, and the first two answers.

local function constructor(library)
  return setmetatable(library, {__call = function(_, items) return items or {} end})
end

local function nothing() end

aerospike = {create = nothing, update = nothing, remove = nothing}

list = constructor{append = table.insert}
function list.iterator(l)
  local i = 0
  return function()
    i = i + 1
    return l[i]
  end
end

map = constructor{keys = pairs}
function map.remove(m, key) m[key] = nil end
function map.clone(m)
  local copy = {}
  for key, value in pairs(m) do copy[key] = value end
  return copy
end

dofile((arg[0]:gsub("bare%.lua$", "functions.lua")))

local rec, size = {}, tonumber(arg[3])
local call = _G[arg[2]]
if arg[2] == "raise" then
  call = function() return xpcall(raise, debug.traceback) and 1 or 0 end
end
_G[arg[1]](rec, size)
local first, second = call(rec, size), call(rec, size)

local calls, start = 0, os.clock()
repeat
  local more = calls // 2 + 1
  for _ = 1, more do call(rec, size) end
  calls = calls + more
until os.clock() - start > 0.04
print((os.clock() - start) * 1e6 / calls, first, second)
