// perigee transform
#include "runtime/jmespath/transform.h"

#include <cstdlib>

#include "base/text.h"
#include "cli/command.h"
#include "cli/connection.h"
#include "cli/flags.h"
#include "cli/native_modules.h"
#include "cli/print.h"
#include "cli/transform/json_input.h"
#include "record/json.h"
#include "registry/linker.h"
#include "registry/packages/directory.h"
#include "service/wire/transform_spec.h"
#include "service/wire/wire.h"

namespace perigee {
namespace {

// Prints rows to standard output, and bad records to standard error.
class RowSink : public JsonSink {
 public:
  absl::Status Reject(const absl::Status& problem, size_t line) override {
    RETURN_IF_ERROR(Flush());
    Report(problem, line);
    return absl::OkStatus();
  }

  absl::Status Flush() override {
    PrintRows();
    return FlushOutput();
  }

  std::string file;  // The one being read.
  bool rejected = false;

 protected:
  void EndRow() {
    constexpr size_t kMostToHold = size_t{64} << 10;
    rows_ += '\n';
    if (rows_.size() > kMostToHold) PrintRows();
  }

  void Report(const absl::Status& problem, size_t line) {
    PrintRows();
    PrintAside(LinesForTerminal(
        fmt::format("{}:{}: {}: {}", file, line, ReasonOf(problem), MessageOf(problem))));
    rejected = true;
  }

  std::string rows_;

 private:
  void PrintRows() {
    Print(rows_);
    rows_.clear();
  }
};

class LocalTransformer final : public RowSink {
 public:
  explicit LocalTransformer(jmespath::Transform transform) : transform_(std::move(transform)) {}

  absl::Status Take(ValueView record, size_t line) override {
    watch_.NextRecord();
    const auto rows = transform_.Run(record, evaluator_, watch_);
    if (!rows.ok()) return Reject(rows.status(), line);
    for (const ValueView row : *rows) {
      AppendJson(row, rows_);
      EndRow();
    }
    return absl::OkStatus();
  }

 private:
  const jmespath::Transform transform_;
  jmespath::Evaluator evaluator_;
  const Cancellation never_;
  Watch watch_{Limits(), never_};
};

class RemoteTransformer final : public RowSink {
 public:
  RemoteTransformer(Client client, const v1::Transform& transform) : client_(std::move(client)) {
    *request_.mutable_transform() = transform;
    request_.set_format(v1::FORMAT_JSON);
  }

  absl::Status Take(ValueView record, size_t line) override {
    constexpr size_t kBatchRecords = 1000;
    WriteValue(record, v1::FORMAT_MSGPACK, *request_.add_values());
    lines_.push_back(line);
    return lines_.size() < kBatchRecords ? absl::OkStatus() : Send();
  }

  // Each read ends a batch, which bounds its bytes.
  absl::Status Flush() override {
    if (!lines_.empty()) RETURN_IF_ERROR(Send());
    return RowSink::Flush();
  }

  absl::Status Send() {
    ASSIGN_OR_RETURN(const auto response, client_.Call<v1::TransformResponse>(
                                              "Executor.Transform", request_, kCallTimeout));
    for (size_t i = 0; i < lines_.size(); ++i) {
      const v1::TransformResult& result = response.results().at(static_cast<int>(i));
      if (result.has_error()) Report(FromWire(result.error()), lines_[i]);
      for (const v1::Value& row : result.rows()) {
        rows_ += row.json();
        EndRow();
      }
    }
    request_.clear_values();
    lines_.clear();
    return absl::OkStatus();
  }

 private:
  const Client client_;
  v1::TransformRequest request_;
  std::vector<size_t> lines_;  // Of the request's values.
};

class TransformCommand : public Command {
 public:
  std::vector<Flag> Flags() override {
    return connection_.WithFlags({
        {.name = "EXPR",
         .help = "A JMESPath expression, unless there is a --column",
         .set = Into(operands_)},
        {.name = "FILE",
         .help = "JSON Lines, a JSON array or a document (default: standard input)",
         .set = Into(operands_),
         .repeated = true},
        {"--filter", "EXPR", "Drops the records for which it gives false",
         Into(*transform_.mutable_filter())},
        {"--explode", "EXPR", "Makes a row of each element of this array, as $item",
         Into(*transform_.mutable_explode())},
        {.name = "--column",
         .value = "NAME=EXPR",
         .help = "A field of each row, in place of EXPR",
         .set = [this](const std::string& text) { return AddColumn(text); },
         .repeated = true},
        {"--input", "FORM", "values, array, or auto: one array of objects is its elements",
         [this](const std::string& text) { return SetForm(text); }},
        {"--udt-dir", "DIR", "Holds packages of transforms", Into(udt_dir_)},
        NativeModuleFlag(),
    });
  }

  absl::StatusOr<int> Run() override {
    if (transform_.columns().empty()) {
      if (operands_.empty() || operands_.front().empty()) {
        PrintAside("perigee: EXPR is required; @ is the record as it is\n");
        return 2;
      }
      transform_.set_expression(operands_.front());
      operands_.erase(operands_.begin());
    }
    if (operands_.empty()) operands_.emplace_back("-");
    // A flag outranks a variable.
    const char* const usual = std::getenv("PERIGEE_ADDR");
    const bool runs_here =
        connection_.address().empty() ||
        (!udt_dir_.empty() && usual != nullptr && connection_.address() == usual);
    ASSIGN_OR_RETURN(const std::unique_ptr<RowSink> printer,
                     runs_here ? StartHere() : StartOnServer());
    for (const std::string& path : operands_) {
      printer->file = path == "-" ? "<stdin>" : path;
      RETURN_IF_ERROR(WithContext(ReadJsonRecords(path, form_, *printer), printer->file));
    }
    return printer->rejected ? 1 : 0;
  }

 private:
  absl::Status AddColumn(const std::string& text) {
    const size_t equals = text.find('=');
    if (equals == std::string::npos || !IsUtf8(text)) {
      return Error(kInvalidConfig, "{} is not NAME=EXPR", Quote(text));
    }
    const std::string name = text.substr(0, equals);
    if (transform_.mutable_columns()->insert({name, text.substr(equals + 1)}).second) {
      return absl::OkStatus();
    }
    return Error(kInvalidConfig, "{} is named twice", Quote(name));
  }

  absl::Status SetForm(const std::string& text) {
    if (text != "auto" && text != "values" && text != "array") {
      return Error(kInvalidConfig, "{} is not auto, values or array", Quote(text));
    }
    form_ = text == "auto"    ? InputForm::kAuto
            : text == "array" ? InputForm::kArray
                              : InputForm::kValues;
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<RowSink>> StartHere() const {
    Definitions packages;
    if (!udt_dir_.empty()) {
      ASSIGN_OR_RETURN(packages, ReadPackageDirectory(udt_dir_, Limits()));
    }
    const Snapshot snapshot(std::move(packages));
    const Linker linker(snapshot);
    ASSIGN_OR_RETURN(auto transform, jmespath::Transform::Compile(
                                         FromWire(transform_, /*on_records=*/false), &linker));
    return std::make_unique<LocalTransformer>(std::move(transform));
  }

  absl::StatusOr<std::unique_ptr<RowSink>> StartOnServer() {
    if (!udt_dir_.empty()) {
      return Error(kInvalidConfig, "--udt-dir does not go with --addr: a server has its own");
    }
    ASSIGN_OR_RETURN(Client client, connection_.Open());
    auto transformer = std::make_unique<RemoteTransformer>(std::move(client), transform_);
    RETURN_IF_ERROR(transformer->Send());  // So that it is compiled before any input is read.
    return transformer;
  }

  Connection connection_{ServerOptions()};
  std::vector<std::string> operands_;
  v1::Transform transform_;
  InputForm form_ = InputForm::kAuto;
  std::string udt_dir_;
};

}  // namespace

std::unique_ptr<Command> MakeTransformCommand() { return std::make_unique<TransformCommand>(); }

}  // namespace perigee
