#include "service/wire/transform_spec.h"

#include <algorithm>

namespace perigee {

jmespath::TransformSpec FromWire(const v1::Transform& transform, bool on_records) {
  jmespath::TransformSpec spec{.filter = transform.filter(),
                               .explode = transform.explode(),
                               .expression = transform.expression(),
                               .on_records = on_records};
  for (const auto& [name, expression] : transform.columns()) {
    spec.columns.push_back({name, expression});
  }
  // A Protobuf map has no order, and of two bad columns the same one should always be named.
  std::ranges::sort(spec.columns, {}, &jmespath::TransformSpec::Column::name);
  return spec;
}

}  // namespace perigee
