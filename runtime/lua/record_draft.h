#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string_view>
#include <vector>

#include "runtime/lua/program.h"
#include "runtime/lua/values/journal.h"
#include "runtime/lua/values/object.h"

namespace perigee::lua {

// The record of the running call: what the function sees, and what it has saved so far.
//
// Only touched bins are tracked. Save encodes those that have changed since the last Save, and
// Finish splices them into the stored bins, once. record_saving.cc has these two.
//
// A loop may change a large collection and save it each time round. So once such a bin has been
// encoded, a journal is kept of the changes since the last Save. The next Save then only postpones
// the encoding, and Settle makes it from the collection with those changes undone.
//
// The function's `rec` is a light userdata that holds the number of the call, so it costs no
// allocation and cannot reach a later call's record.
class RecordDraft final : ChangeListener {
 public:
  explicit RecordDraft(Host& host) : host_(host), state_(host.state()) {}
  void Install();

  // Pushes a handle that works until Close. `call` must last as long.
  void Open(const RecordCall& call);
  // Fills in all but the result. The bins last until the next Finish.
  void Finish(RecordEffect& effect);
  // Does not raise.
  void Close();
  void ReleaseLargeBuffers();
  size_t buffer_bytes() const { return saved_.capacity() + finished_.capacity(); }

  // The draft behind the handle at `index`. Raises if its call has ended.
  static RecordDraft& At(lua_State* state, int index) {
    const Host& host = Host::Of(state);
    const TValue* handle = ValueAt(state, index);
    if (!IsRecord(handle)) RaiseWrongKind(state, index, Kind::kRecord);
    if (pvalue(handle) != host.record) Raise(state, "the record belongs to a call that has ended");
    return *host.draft;
  }

  const RecordCall& call() const { return *call_; }
  // Whether the record existed when the call began, or has been created since.
  bool found_or_created() const { return found_or_created_; }
  bool exists() const { return saved_count_ > 0 || just_created_; }
  size_t saved_count() const { return saved_count_; }
  size_t seen_count() const { return seen_count_; }
  void set_ttl(int64_t ttl) { ttl_ = ttl; }

  // Pushes the bin whose name is the string on top.
  void Get();
  // Assigns the value on top to the bin whose name is the string below it.
  void Set();

  enum class View : bool { kSaved, kSeen };
  // Pushes an array of bin names, in order.
  void PushNames(View view);
  // Pushes a map of the bins that the function sees; nil if there are none.
  void PushBins();

  // These return Aerospike's codes.
  int Create();
  int Update();
  int Remove();

 private:
  // A value in `saved_`. Nil takes no bytes.
  struct Extent {
    uint32_t start = 0;
    uint32_t size = 0;
  };
  // Every bin that is read makes one, so it is kept small.
  struct Bin {
    std::string_view name;
    MapView::Position stored;
    Extent saved;
    Extent saving;
    uint32_t postponed = 0;    // If `saved` is out of date, by about how many bytes; at least 1.
    bool replaced = false;     // Whether `saved` counts, and not the stored value.
    bool unsaved = false;      // Listed in `unsaved_`.
    bool assigned = false;     // Since it was last encoded.
    bool ever_shared = false;  // Listed in `shared_`.
    bool has_table = false;
  };
  using BinNumber = uint32_t;
  static constexpr BinNumber kUntouched = UINT32_MAX;

  enum class Journaling : uint8_t { kOff, kOn, kUndoing };

  static Watcher WatcherOf(BinNumber number) { return number + 1; }
  static bool IsSaved(const Bin& bin) {
    return bin.replaced ? bin.saved.size > 0 : bin.stored.found;
  }

  // What the function sees in the bin.
  TValue* Seen(BinNumber number) const { return shelf_[2 * size_t{number} + 1]; }
  BinNumber Find(const TValue* name) const;
  MapView::Position Locate(const TValue* name);
  // Starts to track the bin whose name and value are on top.
  BinNumber Touch(MapView::Position stored);
  void MarkShared(BinNumber number);
  void MarkUnsaved(BinNumber number) {
    if (!std::exchange(bins_[number].unsaved, true)) unsaved_.push_back(number);
  }
  void NextHandle();
  Object* PushStored(ValueView value);
  void ForgetBins();
  void Charge(size_t& account, size_t bytes);
  // Visits all bins in order: `untouched(from, to)` for runs of stored ones, and `touched(number)`.
  template <typename Untouched, typename Touched>
  void Walk(Untouched untouched, Touched touched) {
    size_t passed = 0;
    for (const BinNumber number : TouchedInOrder()) {
      const MapView::Position stored = bins_[number].stored;
      untouched(passed, stored.index);
      touched(number);
      passed = stored.index + (stored.found ? 1 : 0);
    }
    untouched(passed, stored_.size());
  }
  const std::vector<BinNumber>& TouchedInOrder();

  Journal* BeforeChange(Watcher watcher, size_t entries) override;
  void CheckWritable() const;
  void Save();
  void MarkChangedUnseen();
  bool CanWait(BinNumber number) const;
  // About how much the bins that CanWait have grown; 0 if they must be encoded all the same.
  size_t GrowthToPostpone();
  // Encodes a bin into its `saving`. `total` is the size of the other saved bins, and gains its
  // own.
  void Encode(BinNumber number, size_t& total);
  void Adopt(Bin& bin);
  // Encodes the postponed bins, and ends the journal.
  void Settle();
  void CompactSaved();
  ValueView SavedValue(Extent extent) const;
  bool FinishInPlace(RecordEffect& effect);
  void FinishBySplicing(RecordEffect& effect);

  Host& host_;
  lua_State* state_;
  const RecordCall* call_ = nullptr;
  MapView stored_;  // Empty after Remove.
  bool found_or_created_ = false;
  bool just_created_ = false;
  bool writes_ = false;
  bool pinned_ = false;
  bool any_table_ = false;
  bool any_may_have_changed_ = false;
  std::optional<int64_t> ttl_;
  size_t seen_count_ = 0;
  size_t saved_count_ = 0;
  size_t saved_bytes_ = 0;  // Of the values in `saved_` that are still wanted.
  size_t bins_charge_ = 0;  // To the host's memory account, for `bins_` and for `saved_`.
  size_t saved_charge_ = 0;

  std::vector<Bin> bins_;
  Shelf shelf_;                                  // The name and the value of each in turn.
  std::map<std::string_view, BinNumber> index_;  // Of all but the first few.
  // Where names were found in the last records, by their hashes. Records of a set look alike.
  std::array<uint32_t, 32> hints_ = {};
  std::vector<BinNumber> unsaved_;
  std::vector<BinNumber> shared_;
  std::vector<BinNumber> order_;
  ValueWriter saved_;
  ValueWriter finished_;

  Journal journal_;
  Journaling journaling_ = Journaling::kOff;
  size_t journal_until_memory_ = 0;
  size_t postponed_ = 0;  // The sum over the bins.
};

}  // namespace perigee::lua
