// Dividing expressions between a source's SQL and Perigee.
#pragma once

#include "runtime/jmespath/transform.h"
#include "service/engine/namespaces.h"
#include "store/sql/pushdown.h"

namespace perigee {

inline constexpr size_t kMaxPushedCalls = 100;

// Takes the calls of external functions out of `filter` and `transform`, either of which may be
// null, and leaves them reading RecordInput::computed. Fails with kExternalFunction if a call
// cannot be pushed down. Never waits.
absl::StatusOr<sql::Pushdown> PlanPushdown(const Target& target, jmespath::Predicate* filter,
                                           jmespath::Transform* transform);

// Where nothing can be pushed down, for `reason`: fails if they call an external function.
absl::Status RefuseExternalCalls(std::string_view reason, jmespath::Predicate* filter,
                                 jmespath::Transform* transform);

// What RecordInput::computed is for a record that was read with `pushdown`.
absl::StatusOr<ValueView> ComputedFor(const sql::Pushdown& pushdown, const sql::Computed& computed,
                                      ValueView key);

}  // namespace perigee
