#include "service/jobs/entries.h"

#include "base/error.h"
#include "record/value_writer.h"

namespace perigee {
namespace {

constexpr int64_t kJobFormat = 1;

}  // namespace

Record NextEntry(const Record& before, ValueView key, const google::protobuf::Message& message,
                 UnixMillis expires) {
  ValueWriter bins;
  bins.BeginMap();
  bins.String("data");
  bins.Bytes(message.SerializeAsString());
  bins.String("format");
  bins.Int(kJobFormat);
  bins.EndSortedMap();
  return NextRecord(before, key, bins.view().as_map(), expires, NowMillis());
}

absl::Status ParseEntry(const Record& entry, google::protobuf::Message& message) {
  const ValueView format = entry.bins()["format"];
  if (format.is(Type::kInt) && format.as_int() > kJobFormat) {
    return Error(kFormatTooNew, "a job has format {}; this release reads up to {}", format.as_int(),
                 kJobFormat);
  }
  const ValueView data = entry.bins()["data"];
  if (!data.is(Type::kBytes) ||
      !message.ParseFromArray(data.as_string().data(), static_cast<int>(data.as_string().size()))) {
    return Error(kDataCorrupt, "a job's stored state is damaged");
  }
  return absl::OkStatus();
}

}  // namespace perigee
