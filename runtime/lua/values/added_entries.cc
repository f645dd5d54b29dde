#include "runtime/lua/values/added_entries.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "runtime/lua/values/convert.h"

namespace perigee::lua {
namespace {

uint32_t HashOfKey(const TValue* key) {
  const uint64_t bits = ttisinteger(key) ? static_cast<uint64_t>(ivalue(key))
                        : ttisshrstring(key)
                            ? tsvalue(key)->hash
                            : std::hash<std::string_view>()(MapKey::Of(key).text());
  constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
  return static_cast<uint32_t>((bits ^ bits >> 32) * kGoldenRatio >> 32);
}

bool IsSameKey(const TValue* a, const TValue* b) {
  if (rawtt(a) != rawtt(b)) return false;
  if (ttisinteger(a)) return ivalue(a) == ivalue(b);
  // Lua keeps one copy of each short string.
  if (ttisshrstring(a)) return tsvalue(a) == tsvalue(b);
  return MapKey::Of(a).text() == MapKey::Of(b).text();
}

// For keys of one type whose texts share their first `shared` bytes.
uint64_t RankOfKey(const MapKey& key, size_t shared) {
  if (key.is_number()) return static_cast<uint64_t>(key.number()) ^ (uint64_t{1} << 63);
  const std::string_view rest = key.text().substr(shared, sizeof(uint64_t));
  uint64_t rank = 0;
  for (size_t i = 0; i < rest.size(); ++i) {
    rank |= uint64_t{static_cast<uint8_t>(rest[i])} << (56 - 8 * i);
  }
  return rank;
}

}  // namespace

AddedEntries::Id AddedEntries::Find(const TValue* sought) const {
  if (index_ == nullptr) {
    for (Id id = 0; id < used_; ++id) {
      if (IsSameKey(key(id), sought)) return id;
    }
    return kNone;
  }
  const uint32_t hash = HashOfKey(sought);
  Id id = BucketOf(hash);
  while (id != kNone && (index_->links[id].hash != hash || !IsSameKey(key(id), sought))) {
    id = index_->links[id].next;
  }
  return id;
}

void AddedEntries::CopyFrom(lua_State* state, int self, const AddedEntries& source, size_t count) {
  const size_t capacity = count <= kFew ? count : std::bit_ceil(count);
  const auto places = static_cast<int>(2 * capacity);
  AddedEntries copy;
  copy.capacity_ = static_cast<uint32_t>(capacity);
  lua_createtable(state, capacity > kFew ? places + 1 : places, 0);
  copy.table_ = hvalue(TopValue(state));
  if (capacity > kFew) {
    auto* index = static_cast<Index*>(
        lua_newuserdatauv(state, sizeof(Index) + capacity * (sizeof(Id) + sizeof(Links)), 0));
    PopInto(state, copy.table_, places + 1);
    Id* buckets = reinterpret_cast<Id*>(index + 1);
    copy.index_ = new (index) Index{buckets, reinterpret_cast<Links*>(buckets + capacity)};
    std::fill_n(buckets, capacity, kNone);
  }
  for (Id id = 0; id < source.used_; ++id) {
    if (!source.IsPresent(id)) continue;
    Push(state, source.value(id));
    Push(state, source.key(id));
    copy.Place(state, source.index_ != nullptr ? source.index_->links[id].hash
                                               : HashOfKey(source.key(id)));
  }
  lua_setiuservalue(state, self, kUserValue);
  *this = copy;
}

void AddedEntries::Add(lua_State* state, int self, int index) {
  constexpr size_t kFirstCapacity = 4;
  if (used_ == capacity_) CopyFrom(state, self, *this, std::max(kFirstCapacity, 2 * size_t{size_}));
  if (ttisfulluserdata(ValueAt(state, index))) {
    MapKey::Of(ValueAt(state, index)).Push(state);  // A copy, since bytes can change.
  } else {
    Push(state, ValueAt(state, index));
  }
  Place(state, index_ != nullptr ? HashOfKey(TopValue(state)) : 0);
}

void AddedEntries::Place(lua_State* state, uint32_t hash) {
  const Id id = used_++;
  ++size_;
  PopInto(state, table_, 2 * id + 1);
  Assign(state, id);
  if (index_ != nullptr) index_->links[id] = {hash, std::exchange(BucketOf(hash), id)};
}

void AddedEntries::Remove(Id id) {
  if (index_ != nullptr) {
    Links* links = index_->links;
    Id* link = &BucketOf(links[id].hash);
    while (*link != id) link = &links[*link].next;
    *link = links[id].next;
    if (id < index_->in_tree) {
      const auto [lower, higher] = links[Splay(index_->root, KeyOf(id))].child;
      index_->root = lower == kNone ? higher : Splay(lower, KeyOf(id));
      if (lower != kNone) links[index_->root].child[1] = higher;
    }
  }
  TValue* entry = &table_->array[2 * size_t{id}];
  setnilvalue(entry);
  setnilvalue(entry + 1);
  --size_;
}

AddedEntries::Sorted AddedEntries::InOrder(Id first) const {
  Sorted sorted;
  sorted.reserve(std::min(size_, used_ - first));
  for (Id id = first; id < used_; ++id) {
    if (IsPresent(id)) sorted.push_back({0, id});
  }
  if (sorted.size() < 2) return sorted;

  const MapKey sample = KeyOf(sorted.front().id);
  std::string_view shared = sample.is_number() ? "" : sample.text();
  bool ranked = sorted.size() > kFew;  // Ranks pay only for many keys, and need them of one type.
  for (const Ranked& entry : sorted) {
    if (!ranked) break;
    const MapKey other = KeyOf(entry.id);
    ranked = other.type() == sample.type();
    if (!ranked || shared.empty()) continue;
    shared = {shared.begin(), std::ranges::mismatch(shared, other.text()).in1};
  }
  if (ranked) {
    for (Ranked& entry : sorted) entry.rank = RankOfKey(KeyOf(entry.id), shared.size());
  }
  const auto is_lower = [this](const Ranked& a, const Ranked& b) {
    return a.rank != b.rank ? a.rank < b.rank : KeyOf(a.id) < KeyOf(b.id);
  };
  if (!std::is_sorted(sorted.begin(), sorted.end(), is_lower)) {
    std::sort(sorted.begin(), sorted.end(), is_lower);
  }
  return sorted;
}

AddedEntries::Id AddedEntries::After(const std::optional<MapKey>& last) {
  if (size_ == 0) return kNone;
  const auto is_above = [&](Id id) { return !last || *last < KeyOf(id); };
  if (index_ == nullptr) {
    Id best = kNone;
    for (Id id = 0; id < used_; ++id) {
      if (IsPresent(id) && is_above(id) && (best == kNone || KeyOf(id) < KeyOf(best))) best = id;
    }
    return best;
  }
  if (index_->in_tree < used_) CompleteTree();
  const MapKey sought = last.value_or(MapKey(INT64_MIN));
  index_->root = Splay(index_->root, sought);
  if (is_above(index_->root)) return index_->root;
  Id& higher = index_->links[index_->root].child[1];
  if (higher != kNone) higher = Splay(higher, sought);
  return higher;
}

void AddedEntries::CompleteTree() {
  Links* links = index_->links;
  for (const Ranked& entry : InOrder(index_->in_tree)) {
    std::array<Id, 2>& child = links[entry.id].child;
    child = {kNone, kNone};
    if (index_->root != kNone) {
      const Id neighbour = Splay(index_->root, KeyOf(entry.id));
      const bool side = KeyOf(entry.id) < KeyOf(neighbour);
      child[side] = neighbour;
      child[!side] = std::exchange(links[neighbour].child[!side], kNone);
    }
    index_->root = entry.id;
  }
  index_->in_tree = used_;
}

// Sleator and Tarjan's top-down splay.
AddedEntries::Id AddedEntries::Splay(Id root, const MapKey& sought) {
  Links* links = index_->links;
  std::array<Id, 2> trees = {kNone, kNone};  // Of the lower and the higher entries passed.
  std::array<Id*, 2> ends = {&trees.front(), &trees.back()};
  for (auto order = sought <=> KeyOf(root); order != 0;) {
    const bool side = order > 0;
    Id child = links[root].child[side];
    if (child == kNone) break;
    order = sought <=> KeyOf(child);
    if (order != 0 && (order > 0) == side) {
      links[root].child[side] = std::exchange(links[child].child[!side], root);
      root = child;
      child = links[root].child[side];
      if (child == kNone) break;
      order = sought <=> KeyOf(child);
    }
    *std::exchange(ends[!side], &links[root].child[side]) = root;
    root = child;
  }
  *ends[0] = links[root].child[0];
  *ends[1] = links[root].child[1];
  links[root].child = trees;
  return root;
}

}  // namespace perigee::lua
