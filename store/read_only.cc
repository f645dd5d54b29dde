#include "store/read_only.h"

#include "base/text.h"

namespace perigee {
namespace {

class ReadOnlyStore final : public Store {
 public:
  ReadOnlyStore(std::unique_ptr<Store> store, std::string ns)
      : store_(std::move(store)), ns_(std::move(ns)) {}

  void Read(const SetName& set, std::span<const ValueView> keys, std::span<Record> records,
            Done done) override {
    store_->Read(set, keys, records, std::move(done));
  }
  void Commit(std::span<Write> writes, absl::AnyInvocable<void()> done) override {
    const absl::Status refusal = ReadOnlyError(ns_);
    for (Write& write : writes) write.status = refusal;
    done();
  }
  void ListSplits(const SetName& set, DoneWith<std::vector<Split>> done) override {
    store_->ListSplits(set, std::move(done));
  }
  void Scan(const SetName& set, const Split& split, const std::string& cursor, size_t limit,
            DoneWith<ScanPage> done) override {
    store_->Scan(set, split, cursor, limit, std::move(done));
  }
  void ListSets(const std::string& ns, DoneWith<std::vector<std::string>> done) override {
    store_->ListSets(ns, std::move(done));
  }
  bool shared() const override { return store_->shared(); }
  bool evicts() const override { return store_->evicts(); }

 private:
  const std::unique_ptr<Store> store_;
  const std::string ns_;
};

}  // namespace

absl::Status ReadOnlyError(std::string_view ns) {
  return WithFact(Error(kReadOnly, "namespace {} is mounted read-only", Quote(ns)), "namespace",
                  ns);
}

std::unique_ptr<Store> MakeReadOnly(std::unique_ptr<Store> store, std::string ns) {
  return std::make_unique<ReadOnlyStore>(std::move(store), std::move(ns));
}

}  // namespace perigee
