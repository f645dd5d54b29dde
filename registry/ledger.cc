#include "registry/ledger.h"

#include <algorithm>

#include "base/text.h"
#include "record/value_writer.h"

namespace perigee {
namespace {

constexpr int64_t kLedgerFormat = 1;
constexpr uint32_t kLedgerPartition = 0;
const SetName kHeadSet{std::string(kSystemNamespace), "registry"};
const SetName kNamesSet{std::string(kSystemNamespace), "registry-names"};
const SetName kVersionsSet{std::string(kSystemNamespace), "registry-versions"};

Value HeadKey() { return SideKey(kLedgerPartition, "head"); }

Value NameKey(std::string_view kind, std::string_view name) {
  return SideKey(kLedgerPartition, fmt::format("{}/{}", kind, name));
}

Value VersionKey(std::string_view kind, std::string_view name, uint32_t version) {
  return SideKey(kLedgerPartition, fmt::format("{}/{}@{}", kind, name, version));
}

Record WithOneBin(const Record& before, ValueView key, std::string_view bin, ValueView value) {
  ValueWriter bins;
  bins.BeginMap();
  bins.String(bin);
  bins.Append(value);
  bins.EndMap();
  return NextRecord(before, key, bins.view().as_map(), /*expires=*/0, NowMillis());
}

NameStatus StatusIn(const Record& entry) {
  if (!entry) return {};
  const MapView bins = entry.bins();
  return {.version = static_cast<uint32_t>(bins["version"].as_int()),
          .latest = static_cast<uint32_t>(bins["latest"].as_int()),
          .created = bins["created"].as_int(),
          .live = !bins["deleted"].as_bool()};
}

void SetStatus(Write& entry, std::string_view kind, std::string_view name, NameStatus status) {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("version");
  bins.Int(status.version);
  bins.String("latest");
  bins.Int(status.latest);
  bins.String("created");
  bins.Int(status.created);
  bins.String("deleted");
  bins.Bool(!status.live);
  bins.EndMap();
  entry.after = NextRecord(entry.before, NameKey(kind, name), bins.view().as_map(), 0, NowMillis());
}

DefinitionPtr DefinitionIn(const Record& stored, Definition identity) {
  identity.created = stored.updated();
  identity.body = Value(stored.bins()["body"]);
  return std::make_shared<const Definition>(std::move(identity));
}

bool SameRevision(const Record& a, const Record& b) {
  return a && b ? a.revision() == b.revision() : a.SameAs(b);
}

// The definitions that the names point to, with the bodies that `known` lacks read in one batch.
absl::StatusOr<Definitions> ReadLive(const BlockingStore& store, const Definitions& known) {
  ASSIGN_OR_RETURN(const std::vector<Record> entries,
                   store.ScanAll(kNamesSet, {.partition = kLedgerPartition}));
  std::vector<DefinitionPtr> live;
  std::vector<Definition> missing;
  std::vector<Value> missing_keys;
  for (const Record& entry : entries) {
    const NameStatus status = StatusIn(entry);
    if (!status.live) continue;
    const std::string_view path = entry.key().as_list()[1].as_string();
    const std::string_view kind = path.substr(0, path.find('/'));
    const std::string_view name = path.substr(kind.size() + 1);
    // A store that was emptied and filled again can reuse a version number, but not its time.
    if (DefinitionPtr had = known.Find(kind, name);
        had && had->version == status.version && had->created == status.created) {
      live.push_back(std::move(had));
    } else {
      missing.push_back({std::string(kind), std::string(name), status.version});
      missing_keys.push_back(VersionKey(kind, name, status.version));
    }
  }
  const std::vector<ValueView> keys(missing_keys.begin(), missing_keys.end());
  ASSIGN_OR_RETURN(const std::vector<Record> versions, store.Read(kVersionsSet, keys));
  for (size_t i = 0; i < missing.size(); ++i) {
    if (!versions[i]) {
      return Error(kDataCorrupt, "the store has lost version {} of {} {}", missing[i].version,
                   missing[i].kind, Quote(missing[i].name));
    }
    live.push_back(DefinitionIn(versions[i], std::move(missing[i])));
  }

  std::ranges::sort(live, {}, [](const DefinitionPtr& one) { return std::string_view(one->name); });
  Definitions definitions;
  for (DefinitionPtr& definition : live) definitions.Put(std::move(definition));
  return definitions;
}

}  // namespace

absl::StatusOr<Ledger::State> Ledger::Read(const State& known) const {
  State state = known;
  // A scan is no snapshot: it counts only if the head is the same before and after.
  while (true) {
    ASSIGN_OR_RETURN(Record head, store_.Read(kHeadSet, HeadKey()));
    if (head && head.bins()["format"].as_int() > kLedgerFormat) {
      return Error(kFormatTooNew, "the registry has format {}; this release reads up to {}",
                   head.bins()["format"].as_int(), kLedgerFormat);
    }
    const bool current = SameRevision(head, state.head);
    state.head = std::move(head);
    if (current) return state;
    ASSIGN_OR_RETURN(state.live, ReadLive(store_, state.live));
  }
}

absl::StatusOr<NameStatus> Ledger::StatusOf(std::string_view kind, std::string_view name) const {
  ASSIGN_OR_RETURN(const Record entry, store_.Read(kNamesSet, NameKey(kind, name)));
  return StatusIn(entry);
}

absl::StatusOr<DefinitionPtr> Ledger::ReadVersion(std::string_view kind, std::string_view name,
                                                  uint32_t version) const {
  ASSIGN_OR_RETURN(const Record stored, store_.Read(kVersionsSet, VersionKey(kind, name, version)));
  if (!stored) return nullptr;
  return DefinitionIn(stored, {std::string(kind), std::string(name), version});
}

absl::StatusOr<DefinitionPtr> Ledger::Draft::Put(std::string_view kind, std::string_view name,
                                                 const Value& body) {
  if (DefinitionPtr live = state_.live.Find(kind, name); live && live->body == body) return live;
  RETURN_IF_ERROR(CheckValue(body));
  ASSIGN_OR_RETURN(const NameStatus status, ledger_.StatusOf(kind, name));
  DefinitionPtr definition;
  if (status.latest > 0 && !status.live) {
    ASSIGN_OR_RETURN(definition, ledger_.ReadVersion(kind, name, status.version));
  }
  if (definition == nullptr || definition->body != body) {
    const uint32_t version = status.latest + 1;
    const Record stored = WithOneBin({}, VersionKey(kind, name, version), "body", body);
    writes_.push_back({.set = &kVersionsSet, .after = stored});
    definition = DefinitionIn(stored, {std::string(kind), std::string(name), version});
  }
  RETURN_IF_ERROR(MakeLive(definition));
  return definition;
}

absl::Status Ledger::Draft::MakeLive(DefinitionPtr definition) {
  ASSIGN_OR_RETURN(Write* const entry, EntryOf(definition->kind, definition->name));
  SetStatus(*entry, definition->kind, definition->name,
            {.version = definition->version,
             .latest = std::max(definition->version, StatusIn(entry->after).latest),
             .created = definition->created,
             .live = true});
  state_.live.Put(std::move(definition));
  return absl::OkStatus();
}

absl::Status Ledger::Draft::Remove(std::string_view kind, std::string_view name) {
  ASSIGN_OR_RETURN(Write* const entry, EntryOf(kind, name));
  NameStatus status = StatusIn(entry->after);
  status.live = false;
  SetStatus(*entry, kind, name, status);
  state_.live.Remove(kind, name);
  return absl::OkStatus();
}

absl::Status Ledger::Draft::ConfirmBase() const {
  return state_.head ? ledger_.store_.Confirm(kHeadSet, state_.head) : absl::OkStatus();
}

absl::StatusOr<Ledger::State> Ledger::Draft::Commit() && {
  const Record head = WithOneBin(state_.head, HeadKey(), "format", Value::Int(kLedgerFormat));
  writes_.push_back({.set = &kHeadSet, .before = state_.head, .after = head});
  RETURN_IF_ERROR(ledger_.store_.CommitTogether(writes_));
  state_.head = head;
  return std::move(state_);
}

absl::StatusOr<Write*> Ledger::Draft::EntryOf(std::string_view kind, std::string_view name) {
  const Value key = NameKey(kind, name);
  const std::string encoded(key.view().encoded());
  if (const auto known = entries_.find(encoded); known != entries_.end()) {
    return &writes_[known->second];
  }
  ASSIGN_OR_RETURN(const Record entry, ledger_.store_.Read(kNamesSet, key));
  entries_.emplace(encoded, writes_.size());
  return &writes_.emplace_back(Write{.set = &kNamesSet, .before = entry, .after = entry});
}

}  // namespace perigee
