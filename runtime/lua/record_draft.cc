#include "runtime/lua/record_draft.h"

#include <algorithm>
#include <numeric>

#include "runtime/lua/values/convert.h"
#include "runtime/lua/values/map.h"

namespace perigee::lua {
namespace {

// This many touched bins are searched one by one, and cost no memory worth counting.
constexpr size_t kUnindexedBins = 8;
static_assert(2 * kUnindexedBins <= LUA_MINSTACK);
// Copying up to this much of the record costs less than keeping track of it.
constexpr size_t kCheapCopyBytes = 512;

// Keeps a record alive for as long as Lua can reach a view into it, also after its call.
int ReleasePin(lua_State* state) {
  auto* record = static_cast<Record*>(lua_touserdata(state, 1));
  Host::Of(state).Refund(record->stored().size());
  record->~Record();
  return 0;
}

}  // namespace

void RecordDraft::Install() {
  shelf_.Create(state_);
  journal_.Create(state_);
  host_.draft = this;
  host_.listener = this;
  host_.get_bin = [](lua_State* state) { Host::Of(state).draft->Get(); };
  host_.set_bin = [](lua_State* state) { Host::Of(state).draft->Set(); };
  NextHandle();
  lua_createtable(state_, 0, 1);
  lua_pushcfunction(state_, ReleasePin);
  lua_setfield(state_, -2, "__gc");
  host_.Store(Slot::kPinType);
}

void RecordDraft::Open(const RecordCall& call) {
  call_ = &call;
  found_or_created_ = static_cast<bool>(call.record);
  stored_ = found_or_created_ ? call.record.bins() : MapView();
  saved_count_ = stored_.size();
  seen_count_ = saved_count_;
  just_created_ = false;
  writes_ = false;
  ttl_.reset();
  setpvalue(PushPlace(state_), const_cast<void*>(host_.record));
}

void RecordDraft::NextHandle() {
  const uintptr_t next = (reinterpret_cast<uintptr_t>(host_.record) + 1) | kRecordBit;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only ever compared.
  host_.record = reinterpret_cast<void*>(next);
}

void RecordDraft::Close() {
  NextHandle();
  ForgetBins();
  if (std::exchange(pinned_, false)) {
    lua_pushboolean(state_, 0);
    host_.Store(Slot::kPin);
  }
}

void RecordDraft::ForgetBins() {
  if (bins_.empty()) return;
  shelf_.Release();
  bins_.clear();
  if (!index_.empty()) index_.clear();
  unsaved_.clear();
  shared_.clear();
  any_table_ = false;
  saved_.Clear();
  saved_bytes_ = 0;
  host_.Refund(std::exchange(bins_charge_, 0) + std::exchange(saved_charge_, 0));
  if (std::exchange(journaling_, Journaling::kOff) != Journaling::kOff) journal_.Clear();
  postponed_ = 0;
}

void RecordDraft::ReleaseLargeBuffers() {
  Host::ReleaseIfLarge(saved_);
  Host::ReleaseIfLarge(finished_);
  constexpr size_t kKeptBins = 1024;
  if (bins_.capacity() <= kKeptBins) return;
  bins_.shrink_to_fit();
  for (auto* numbers : {&unsaved_, &shared_, &order_}) *numbers = std::vector<BinNumber>();
}

void RecordDraft::Charge(size_t& account, size_t bytes) {
  host_.Charge(bytes);
  account += bytes;
}

inline RecordDraft::BinNumber RecordDraft::Find(const TValue* name) const {
  const std::string_view text = TextOf(name);
  BinNumber number = 0;
  for (const Bin& bin : bins_) {
    if (number == kUnindexedBins) {
      const auto found = index_.find(text);
      return found != index_.end() ? found->second : kUntouched;
    }
    // Lua keeps one copy of each short string.
    if (bin.name.data() == text.data() || (ttislngstring(name) && bin.name == text)) return number;
    ++number;
  }
  return kUntouched;
}

inline MapView::Position RecordDraft::Locate(const TValue* name) {
  const std::string_view text = TextOf(name);
  uint32_t& hint = hints_[tsvalue(name)->hash % hints_.size()];
  if (hint < stored_.size() && stored_.key_at(hint).encoded().substr(1) == text) {
    return {hint, true};
  }
  const MapView::Position position = stored_.Locate(text);
  if (position.found) hint = static_cast<uint32_t>(position.index);
  return position;
}

inline RecordDraft::BinNumber RecordDraft::Touch(MapView::Position stored) {
  const auto number = static_cast<BinNumber>(bins_.size());
  const std::string_view name = TextOf(ValueAt(state_, Top(state_) - 1));
  if (number >= kUnindexedBins) {
    Charge(bins_charge_, 2 * sizeof(Bin));  // With its entries in the index and the lists.
    if (!shelf_.Reserve(2)) host_.FailForMemory();
    index_.emplace(name, number);
  }
  Bin& bin = bins_.emplace_back();
  bin.name = name;
  bin.stored = stored;
  shelf_.Add(ValueAt(state_, Top(state_) - 1));
  shelf_.Add(TopValue(state_));
  return number;
}

void RecordDraft::MarkShared(BinNumber number) {
  if (!std::exchange(bins_[number].ever_shared, true)) shared_.push_back(number);
}

Object* RecordDraft::PushStored(ValueView value) {
  if (value.encoded().size() <= kCheapCopyBytes) return PushCopy(state_, value);
  if (!pinned_) {
    void* pin = lua_newuserdatauv(state_, sizeof(Record), 0);
    host_.Charge(call_->record.stored().size());
    new (pin) Record(call_->record);
    host_.Push(Slot::kPinType);
    lua_setmetatable(state_, -2);
    host_.Store(Slot::kPin);
    pinned_ = true;
  }
  host_.Push(Slot::kPin);
  Object* object = PushView(state_, value, lua_gettop(state_));
  lua_replace(state_, -2);
  return object;
}

void RecordDraft::Get() {
  const BinNumber touched = Find(TopValue(state_));
  if (touched != kUntouched) return Push(state_, Seen(touched));
  const MapView::Position stored = Locate(TopValue(state_));
  if (!stored.found) return lua_pushnil(state_);
  const ValueView value = stored_.value_at(stored.index);
  if (BecomesObject(value)) {
    Object* object = PushStored(value);
    const BinNumber number = Touch(stored);
    object->AddWatcher(WatcherOf(number), 0);
    return MarkShared(number);
  }
  PushPlain(state_, value);
  if (bins_.size() < kUnindexedBins || value.encoded().size() > kCheapCopyBytes) Touch(stored);
}

void RecordDraft::Set() {
  CheckStorable(state_, Top(state_));
  const TValue* value = TopValue(state_);
  const TValue* name = ValueAt(state_, Top(state_) - 1);
  const bool shared = ttype(value) >= LUA_TTABLE;
  const bool present = !ttisnil(value);
  bool was_present = false;
  BinNumber number = Find(name);
  if (number == kUntouched) {
    const MapView::Position stored = Locate(name);
    if (!stored.found && !present) return;
    was_present = stored.found;
    if (!stored.found) Obey(state_, CheckBinName(TextOf(name)));
    number = Touch(stored);
  } else {
    // A collection that is in the bin already is being watched.
    if (shared && iscollectable(Seen(number)) && gcvalue(Seen(number)) == gcvalue(value)) return;
    if (bins_[number].postponed > 0) Settle();
    was_present = !ttisnil(Seen(number));
    CopyValue(Seen(number), TopValue(state_));
  }
  if (was_present) --seen_count_;
  if (present) ++seen_count_;
  bins_[number].assigned = true;
  if (shared) MarkShared(number);
  MarkUnsaved(number);
}

const std::vector<RecordDraft::BinNumber>& RecordDraft::TouchedInOrder() {
  order_.resize(bins_.size());
  std::iota(order_.begin(), order_.end(), 0);
  if (order_.size() > 1) {
    std::sort(order_.begin(), order_.end(),
              [this](BinNumber a, BinNumber b) { return bins_[a].name < bins_[b].name; });
  }
  return order_;
}

void RecordDraft::PushNames(View view) {
  lua_newtable(state_);
  lua_Integer count = 0;
  const auto add = [&](std::string_view name) {
    PushText(state_, name);
    lua_rawseti(state_, -2, ++count);
  };
  Walk(
      [&](size_t from, size_t to) {
        for (size_t i = from; i < to; ++i) add(stored_.key_at(i).as_string());
      },
      [&](BinNumber number) {
        const bool seen = !ttisnil(Seen(number));
        if (view == View::kSeen ? seen : IsSaved(bins_[number])) add(bins_[number].name);
      });
}

void RecordDraft::PushBins() {
  if (seen_count_ == 0) return lua_pushnil(state_);
  Map& bins = *static_cast<Map*>(PushStored(stored_.value()));
  const int self = Top(state_);
  for (BinNumber number = 0; number < bins_.size(); ++number) {
    const Bin& bin = bins_[number];
    if (!bin.unsaved && !bin.replaced && !bin.ever_shared) continue;
    Push(state_, shelf_[2 * size_t{number}]);
    if (ttisnil(Seen(number))) {
      bins.Remove(state_, self, self + 1);
    } else {
      Push(state_, Seen(number));
      bins.Set(state_, self, self + 1);
    }
    Pop(state_);
  }
}

}  // namespace perigee::lua
