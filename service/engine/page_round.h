#pragma once

#include "service/engine/round.h"

namespace perigee {

// The round of a job's page. It commits again, without running anything again, until the steps that
// stand in the way have all left.
class PageRound final : public Round {
 public:
  static void Start(RoundContext& context, JobPage& page);

 private:
  PageRound(RoundContext& context, JobPage& page) : Round(context, page.target), page_(page) {}

  void OnRun() override;
  void Abandon(const absl::Status& status) override;
  void OnUnread(const Step& step) override { page_.Defer(step.index); }

  void Commit();
  void OnCommit();
  // Fails if the page cannot go on without them.
  absl::Status RemoveFailedSteps();

  JobPage& page_;
};

}  // namespace perigee
