// RecordDraft's writes: create, update and remove, and the bins that come of them.

#include <algorithm>

#include "record/limits.h"
#include "runtime/lua/record_draft.h"
#include "runtime/lua/values/convert.h"

namespace perigee::lua {
namespace {

// Encoding up to this much again costs less than keeping a journal.
constexpr size_t kCheapEncodingBytes = 256;
// Twice as many, for undoing them, must fit on a Lua stack.
constexpr size_t kMaxJournalEntries = 50'000;

}  // namespace

inline void RecordDraft::CheckWritable() const {
  if (call_->read_only) Raise(state_, "the record is read-only here");
}

int RecordDraft::Create() {
  CheckWritable();
  if (saved_count_ > 0) return 1;
  Save();
  found_or_created_ = true;
  just_created_ = true;
  return 0;
}

int RecordDraft::Update() {
  CheckWritable();
  if (!found_or_created_) return -2;
  Save();
  just_created_ = false;
  return 0;
}

int RecordDraft::Remove() {
  CheckWritable();
  if (!found_or_created_) return 1;
  const bool existed = exists();
  ForgetBins();
  stored_ = MapView();
  saved_count_ = 0;
  seen_count_ = 0;
  just_created_ = false;
  writes_ = true;
  return existed ? 0 : 1;
}

Journal* RecordDraft::BeforeChange(Watcher watcher, size_t entries) {
  // An object that a module has kept may name a bin of an earlier call, which does no harm.
  if (watcher == kSeveralWatchers) {
    any_may_have_changed_ = true;
  } else if (const BinNumber number = watcher - 1; number < bins_.size()) {
    if (ttype(Seen(number)) >= LUA_TTABLE) MarkUnsaved(number);
  }
  if (journaling_ == Journaling::kOff) return nullptr;
  if (journaling_ == Journaling::kUndoing) {
    if (!journal_.Reserve(entries)) host_.FailForMemory();
    return &journal_;
  }
  // A journal keeps old values alive, so it ends once it may cost more than the encoding it saves.
  const bool worthwhile = entries <= kMaxJournalEntries - journal_.size() &&
                          host_.memory_used() <= journal_until_memory_;
  if (worthwhile && journal_.Reserve(entries)) return &journal_;
  Settle();
  return nullptr;
}

void RecordDraft::MarkChangedUnseen() {
  for (const BinNumber number : shared_) {
    if (ttype(Seen(number)) < LUA_TTABLE) continue;
    if (any_may_have_changed_ || bins_[number].has_table) MarkUnsaved(number);
  }
  any_may_have_changed_ = false;
}

inline bool RecordDraft::CanWait(BinNumber number) const {
  const Bin& bin = bins_[number];
  return bin.saved.size > kCheapEncodingBytes && !bin.assigned && !bin.has_table &&
         ttisfulluserdata(Seen(number));
}

size_t RecordDraft::GrowthToPostpone() {
  const auto waiting = static_cast<size_t>(
      std::ranges::count_if(unsaved_, [this](BinNumber number) { return CanWait(number); }));
  // Growth also widens the offsets of what was there before. Near the limit, only encoding tells.
  constexpr size_t kMargin = 4;
  const size_t room = (kMaxRecordBytes - saved_bytes_) / kMargin;
  if (waiting == 0 || postponed_ >= room) return 0;
  const std::optional<size_t> growth = journal_.Admit(state_, (room - postponed_) / waiting);
  return growth ? *growth + 1 : 0;
}

inline void RecordDraft::Encode(BinNumber number, size_t& total) {
  Bin& bin = bins_[number];
  bin.saving = {static_cast<uint32_t>(saved_.size()), 0};
  if (ttisnil(Seen(number))) return;
  Push(state_, Seen(number));
  Encoder encoder(state_, saved_, WatcherOf(number));
  bin.saving.size = static_cast<uint32_t>(encoder.Encode().encoded().size());
  bin.has_table = encoder.met_table();
  any_table_ |= bin.has_table;
  Charge(saved_charge_, bin.saving.size);
  total += bin.saving.size;
  if (total > kMaxRecordBytes) {
    Raise(state_, "the record is larger than the limit of %d bytes",
          static_cast<int>(kMaxRecordBytes));
  }
}

inline void RecordDraft::Adopt(Bin& bin) {
  if (IsSaved(bin)) --saved_count_;
  bin.saved = bin.saving;
  bin.replaced = true;
  if (IsSaved(bin)) ++saved_count_;
  postponed_ -= std::exchange(bin.postponed, 0);
}

void RecordDraft::Save() {
  if (any_may_have_changed_ || any_table_) MarkChangedUnseen();
  CompactSaved();
  const size_t growth = journaling_ == Journaling::kOn ? GrowthToPostpone() : 0;
  const auto encoded_end =
      growth == 0 ? unsaved_.end()
                  : std::partition(unsaved_.begin(), unsaved_.end(),
                                   [this](BinNumber number) { return !CanWait(number); });
  const std::span encoded(unsaved_.begin(), encoded_end);

  // Whatever can raise comes first, so that a failed save leaves the last one as it was.
  size_t total = saved_bytes_;
  for (const BinNumber number : encoded) total -= bins_[number].saved.size;
  for (const BinNumber number : encoded) Encode(number, total);

  for (const BinNumber number : encoded) {
    Bin& bin = bins_[number];
    Adopt(bin);
    bin.assigned = false;
    bin.unsaved = false;
    if (CanWait(number)) journaling_ = Journaling::kOn;
  }
  for (const BinNumber number : std::span(encoded_end, unsaved_.end())) {
    bins_[number].unsaved = false;
    bins_[number].postponed += static_cast<uint32_t>(growth);
    postponed_ += growth;
  }
  unsaved_.clear();
  saved_bytes_ = total;
  writes_ = true;
  if (journaling_ == Journaling::kOn) {
    constexpr size_t kToleratedGrowth = 64 << 10;
    journal_.Truncate(0);
    journal_until_memory_ = host_.memory_used() + total + postponed_ + kToleratedGrowth;
  }
}

void RecordDraft::Settle() {
  if (postponed_ > 0) {
    luaL_checkstack(state_, LUA_MINSTACK, nullptr);
    const size_t changes = journal_.size();
    journaling_ = Journaling::kUndoing;
    journal_.Undo(state_, 0, changes);
    // It can fail if a collection is in a bin many times over, and so grew by more than it seemed.
    const bool encoded = Protected(state_, [this] {
      CompactSaved();
      for (const BinNumber number : shared_) {
        Bin& bin = bins_[number];
        if (bin.postponed == 0) continue;
        size_t total = saved_bytes_ - bin.saved.size;
        Encode(number, total);
        Adopt(bin);
        saved_bytes_ = total;
      }
    });
    journaling_ = Journaling::kOff;
    journal_.Undo(state_, changes, journal_.size());
    if (!encoded) {
      journal_.Truncate(changes);
      journaling_ = Journaling::kOn;
      lua_error(state_);
    }
  }
  journal_.Clear();
  journaling_ = Journaling::kOff;
}

inline ValueView RecordDraft::SavedValue(Extent extent) const {
  return ValueView({saved_.view().encoded().data() + extent.start, extent.size});
}

// Drops values that later ones have replaced, and whatever a failed save left half written.
inline void RecordDraft::CompactSaved() {
  constexpr size_t kToleratedWaste = 64 << 10;
  if (saved_.open_containers() == 0 && saved_.size() <= 2 * saved_bytes_ + kToleratedWaste) return;
  finished_.Clear();
  for (Bin& bin : bins_) {
    if (bin.saved.size == 0) continue;
    const ValueView value = SavedValue(bin.saved);
    bin.saved.start = static_cast<uint32_t>(finished_.size());
    finished_.Append(value);
  }
  std::swap(saved_, finished_);
  host_.Refund(std::exchange(saved_charge_, saved_bytes_) - saved_bytes_);
}

void RecordDraft::Finish(RecordEffect& effect) {
  effect.ttl = ttl_;
  effect.action = RecordEffect::Action::kNone;
  if (!writes_) return;
  if (saved_count_ == 0) {
    if (!call_->record) Raise(state_, "the record was created without bins");
    effect.action = RecordEffect::Action::kDelete;
    return;
  }
  if (postponed_ > 0) Settle();
  finished_.Clear();
  if (!FinishInPlace(effect)) FinishBySplicing(effect);
  host_.NeedRoom(finished_.size());
  effect.action = RecordEffect::Action::kWrite;
}

// Most writes replace values by others of the same size, which leaves the map's layout as it is.
inline bool RecordDraft::FinishInPlace(RecordEffect& effect) {
  std::optional<PatchedCopy> copy;
  for (const Bin& bin : bins_) {
    if (!bin.replaced) continue;
    if (!bin.stored.found) return false;
    const ValueView before = stored_.value_at(bin.stored.index);
    const ValueView after = SavedValue(bin.saved);
    if (before.encoded().size() != bin.saved.size || before.depth() != after.depth()) return false;
    if (!copy) copy.emplace(finished_, stored_.value());
    copy->Replace(before, after);
  }
  if (!copy) return false;
  effect.bins = finished_.view().as_map();
  return true;
}

void RecordDraft::FinishBySplicing(RecordEffect& effect) {
  finished_.Clear();
  finished_.BeginMap();
  Walk(
      [this](size_t from, size_t to) { finished_.AppendRange(stored_, from, to); },
      [this](BinNumber number) {
        const Bin& bin = bins_[number];
        if (!IsSaved(bin)) return;
        finished_.String(bin.name);
        finished_.Append(bin.replaced ? SavedValue(bin.saved) : stored_.value_at(bin.stored.index));
      });
  finished_.EndSortedMap();
  effect.bins = finished_.view().as_map();
  Obey(state_, CheckBins(effect.bins));
}

}  // namespace perigee::lua
