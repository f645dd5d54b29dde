// Statements that write records.
#include <algorithm>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/shell/statement.h"
#include "cli/shell/syntax.h"
#include "perigee/v1/records.pb.h"
#include "service/wire/wire.h"

namespace perigee::shell {
namespace {

// A bin's name, or nothing for the key.
using Column = std::optional<std::string>;

absl::StatusOr<std::vector<Column>> ScanColumns(Scanner& in) {
  std::vector<Column> columns;
  do {
    Column column;
    if (!in.Accept("pk")) {
      ASSIGN_OR_RETURN(column, ScanName(in, "a bin's name"));
    }
    if (std::ranges::find(columns, column) != columns.end()) {
      return Error(kStatementSyntax, "{} is named twice", Quote(column.value_or("PK")));
    }
    columns.push_back(std::move(column));
  } while (in.Accept(","));
  return columns;
}

absl::Status RunInsert(Scanner& in, Session& session) {
  ASSIGN_OR_RETURN(const SetName set, ScanSet(in));
  RETURN_IF_ERROR(in.Expect("("));
  ASSIGN_OR_RETURN(const std::vector<Column> columns, ScanColumns(in));
  RETURN_IF_ERROR(in.Expect(")"));
  RETURN_IF_ERROR(in.Expect("values"));
  ASSIGN_OR_RETURN(const std::vector<Value> values, ScanValues(in));
  RETURN_IF_ERROR(in.End());
  if (values.size() != columns.size()) {
    return Error(kStatementSyntax, "{} columns are named, but {} values given", columns.size(),
                 values.size());
  }

  auto request = RequestFor<v1::PutRequest>(set);
  v1::Record& record = *request.mutable_record();
  record.set_ttl(session.record_ttl);
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i]) {
      WriteValue(values[i], v1::FORMAT_MSGPACK, (*record.mutable_bins())[*columns[i]]);
    } else {
      RETURN_IF_ERROR(CheckKey(values[i]));
      WriteKey(values[i], *record.mutable_key());
    }
  }
  if (!record.has_key()) return Error(kStatementSyntax, "one of the columns must be PK, the key");
  ASSIGN_OR_RETURN(const auto result, session.Call<v1::RecordResult>("Records.Put", request));
  session.Confirm(result.write() == v1::WRITE_UNSPECIFIED ? "0 records affected"
                                                          : "1 record affected");
  return absl::OkStatus();
}

absl::Status RunDelete(Scanner& in, Session& session) {
  ASSIGN_OR_RETURN(const SetName set, ScanSet(in));
  if (!in.Accept("where") || !in.Accept("pk")) return in.Expected("where PK = KEY");
  ASSIGN_OR_RETURN(const Value key, ScanKey(in));
  RETURN_IF_ERROR(in.End());
  const auto request = RequestFor<v1::DeleteRequest>(set, key);
  RETURN_IF_ERROR(session.Call<v1::RecordResult>("Records.Delete", request).status());
  session.Confirm("1 record affected");
  return absl::OkStatus();
}

}  // namespace

void AddRecordStatements(Language& language) {
  language.statements.insert(
      language.statements.end(),
      {
          {"insert into", "NS.SET (PK, BIN, ...) values (KEY, VALUE, ...)",
           "Creates the record, or changes these bins. NULL removes a bin.", RunInsert},
          {"delete from", "NS.SET where PK = KEY", "Deletes a record.", RunDelete},
      });
}

}  // namespace perigee::shell
