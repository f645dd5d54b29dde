#include "service/engine/blocking_engine.h"

namespace perigee {
namespace {

class BackgroundBatch final : public Awaited<Batch> {
 public:
  BackgroundBatch(const BlockingEngine& caller, const Target& batch_target, Mode batch_mode,
                  BlockingEngine::Run run)
      : Awaited(batch_target, batch_mode, caller.cancellation), engine_(caller.engine), run_(run) {
    concurrency_key = caller.concurrency_key;
    background = true;
  }

  absl::Status Execute() {
    engine_.Execute(*this);
    return Wait();
  }

  void Run(Pass& pass) override {
    status_ = absl::OkStatus();
    run_(pass);
  }
  void Fail(size_t /*index*/, const absl::Status& status) override { status_.Update(status); }

 private:
  Engine& engine_;
  const BlockingEngine::Run run_;
};

}  // namespace

absl::Status BlockingEngine::Visit(const Target& target, std::vector<Record> records,
                                   Run run) const {
  if (records.empty()) return cancellation.status();
  BackgroundBatch batch(*this, target, Batch::Mode::kGiven, run);
  batch.items = ItemsOf(records);
  batch.records = std::move(records);
  return batch.Execute();
}

absl::Status BlockingEngine::Once(absl::FunctionRef<absl::Status(Pass&)> run) const {
  absl::Status status;
  const auto run_once = [&](Pass& pass) { status = run(pass); };
  BackgroundBatch batch(*this, {}, Batch::Mode::kGiven, run_once);
  batch.items = {{ValueView(), 0}};
  batch.records.resize(1);
  RETURN_IF_ERROR(batch.Execute());
  return status;
}

absl::Status BlockingEngine::RunOnKey(const Target& target, ValueView key, Batch::Mode mode,
                                      Run run) const {
  BackgroundBatch batch(*this, target, mode, run);
  batch.items = {{key, 0}};
  return batch.Execute();
}

absl::Status BlockingEngine::Execute(Awaited<JobPage>& page) const {
  page.concurrency_key = concurrency_key;
  page.background = true;
  engine.ExecutePage(page);
  return page.Wait();
}

absl::Status BlockingEngine::CheckCallable(const UserFunction& function) const {
  return Once([&](Pass& pass) { return function.NewRunner()->Prepare(pass.watch()); });
}

std::vector<Batch::Item> ItemsOf(std::span<const Record> records) {
  std::vector<Batch::Item> items(records.size());
  for (uint32_t i = 0; i < records.size(); ++i) items[i] = {records[i].key(), i};
  return items;
}

}  // namespace perigee
