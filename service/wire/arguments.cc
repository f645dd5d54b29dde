#include "service/wire/arguments.h"

#include "record/json.h"

namespace perigee {

absl::Status ReadArguments(const google::protobuf::RepeatedPtrField<v1::Value>& args,
                           const std::string& args_json, ValueWriter& out) {
  const size_t start = out.size();
  if (args_json.empty()) {
    out.BeginList();
    for (int i = 0; i < args.size(); ++i) {
      if (const absl::Status status = ReadValue(args[i], out); !status.ok()) {
        return WithContext(status, fmt::format("argument {}", i + 1));
      }
    }
    out.EndList();
  } else if (args.empty()) {
    RETURN_IF_ERROR(WithContext(ReadJson(args_json, out), "args_json"));
  } else {
    return Error(kInvalidRequest, "a request takes args or args_json, not both");
  }
  return CheckArguments(out.view_from(start));
}

absl::Status CheckArguments(ValueView args) {
  if (!args.is(Type::kList)) {
    return Error(kInvalidValue, "arguments are a list, not a {}", TypeName(args.type()));
  }
  const ListView list = args.as_list();
  if (list.size() > kMaxArguments) {
    return Error(kLimitExceeded, "the call has {} arguments; the limit is {}", list.size(),
                 kMaxArguments);
  }
  for (const ValueView arg : list) RETURN_IF_ERROR(CheckValue(arg));
  return absl::OkStatus();
}

absl::Status ReadArgumentList(const v1::Value& list, ValueWriter& scratch, ArgumentViews& args) {
  scratch.Clear();
  RETURN_IF_ERROR(ReadValue(list, scratch));
  RETURN_IF_ERROR(CheckArguments(scratch.view()));
  SplitArguments(scratch.view(), args);
  return absl::OkStatus();
}

absl::StatusOr<Arguments> Arguments::Read(const google::protobuf::RepeatedPtrField<v1::Value>& args,
                                          const std::string& args_json) {
  Arguments read;
  RETURN_IF_ERROR(ReadArguments(args, args_json, read.list_));
  for (const ValueView arg : read.list_.view().as_list()) read.views_.push_back(arg);
  return read;
}

}  // namespace perigee
