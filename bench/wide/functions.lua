-- The functions of `./dev bench wide`, which bare.lua also runs. Each gets the size of its row. Its
-- answer is an integer that stays the same from call to call, or grows by the same step.

local function replace(rec, bins)
  aerospike:remove(rec)
  rec.n = 0
  for name, value in pairs(bins) do rec[name] = value end
  aerospike:create(rec)
end

local function new_list(size)
  local l = list()
  for i = 1, size do list.append(l, i) end
  return l
end

local function new_map(size)
  local m = map()
  for i = 1, size do m["key" .. i * 7919 % size] = i end
  return m
end

-- What a row's record holds at first.

function with_nothing(rec)
  replace(rec, {})
end

function with_bins(rec, size)
  local bins = {}
  for i = 2, size do bins["bin" .. i] = i end
  replace(rec, bins)
end

function with_text(rec, size)
  replace(rec, {text = string.rep("word ", size // 5)})
end

function with_nest(rec, size)
  local nest = map{n = 0}
  for _ = 2, size do nest = map{inner = nest} end
  replace(rec, {nest = nest})
end

function with_list(rec, size)
  replace(rec, {l = new_list(size)})
end

function with_map(rec, size)
  replace(rec, {m = new_map(size)})
end

-- What is timed.

function increment(rec)
  local n = rec.n + 1
  rec.n = n
  aerospike:update(rec)
  return n
end

function sum_bins(rec)
  local sum = 0
  for _, value in pairs(rec) do sum = sum + value end
  return sum
end

function change_nest(rec, size)
  local nest = rec.nest
  for _ = 2, size do nest = nest.inner end
  nest.n = nest.n + 1
  return nest.n + increment(rec)
end

function change_list(rec)
  local l = rec.l
  l[5] = l[5] + 1
  return l[5] + increment(rec)
end

function sum_list(rec)
  local sum = 0
  for n in list.iterator(rec.l) do sum = sum + n end
  return sum
end

function change_map(rec)
  local m = rec.m
  m.key5 = m.key5 + 1
  return m.key5 + increment(rec)
end

function sum_map(rec)
  local sum = 0
  for _, n in pairs(rec.m) do sum = sum + n end
  return sum
end

function drain_map(rec)
  local m, removed = map.clone(rec.m), 0
  for key in map.keys(m) do
    map.remove(m, key)
    removed = removed + 1
  end
  return removed
end

function build_list(rec, size)
  rec.l = new_list(size)
  return rec.l[size] + increment(rec)
end

function build_map(rec, size)
  rec.m = new_map(size)
  return rec.m.key5 + increment(rec)
end

function update_list_in_loop(rec, size)
  rec.l = list()
  for i = 1, size do
    list.append(rec.l, i)
    aerospike:update(rec)
  end
  return rec.l[size] + increment(rec)
end

function update_map_in_loop(rec, size)
  rec.m = map()
  for i = 1, size do
    rec.m["key" .. i * 7919 % size] = i
    aerospike:update(rec)
  end
  return rec.m.key5 + increment(rec)
end

function build_strings(_, size)
  local parts = {}
  for i = 1, size do parts[i] = string.format("%d:%s", i, string.upper("part")) end
  return #table.concat(parts, ",")
end

function replace_words(rec)
  return #rec.text:gsub("%a+", "<%0>")
end

function build_tables(_, size)
  local last
  for i = 1, size do last = {i, {i}} end
  return last[1]
end

function raise()
  error("on purpose")
end
