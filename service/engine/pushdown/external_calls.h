// Calls of external functions, as a source's terms.
#pragma once

#include <span>

#include "registry/functions/overloads.h"
#include "service/engine/namespaces.h"
#include "service/engine/pushdown/sql_mount.h"
#include "store/sql/pushdown.h"

namespace perigee {

// A kExternalFunction that names the function and the reason.
absl::Status CannotPushDown(std::string_view function, std::string_view reason);

// A call of the overload that suits the literals among `arguments` best. The types of the other
// arguments are left to the database.
absl::StatusOr<sql::Term> ExternalCall(const Overloads& function, std::vector<sql::Term> arguments);

// Null unless `function` has overloads that are all external.
const Overloads* AsExternal(const jmespath::Function& function);

// The source that declares the function's namespace or, if none does, the only one that may run it.
absl::StatusOr<const SqlMount*> SourceToInvoke(const Namespaces& namespaces,
                                               const Overloads& external);

// Runs an external function on each row of arguments, and waits for that. A row that has failed
// already stays so.
absl::StatusOr<std::vector<absl::StatusOr<Value>>> InvokeExternal(
    sql::Source& source, const Overloads& function,
    std::span<const absl::StatusOr<std::vector<Value>>> rows);

}  // namespace perigee
