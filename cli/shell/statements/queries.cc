// Statements that read sets.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "cli/messages.h"
#include "cli/print.h"
#include "cli/replies.h"
#include "cli/shell/expression.h"
#include "cli/shell/statement.h"
#include "cli/shell/syntax.h"
#include "perigee/v1/query.pb.h"
#include "perigee/v1/records.pb.h"
#include "record/json.h"

namespace perigee::shell {
namespace {

struct Selected {
  enum class Kind : uint8_t { kKey, kBin, kExpression };

  Kind kind;
  std::string text;  // The bin's name, or JMESPath.
  std::string heading;
};

// Prints rows as they come, so that a set of any size can be shown. Their columns may differ.
class RowPrinter {
 public:
  explicit RowPrinter(const Session& session) : session_(session) {}

  void Cell(std::string_view column, Value value) {
    const size_t place = PlaceOf(column);
    if (place == table_.columns.size()) table_.columns.emplace_back(column);
    next_place_ = place + 1;
    row_.resize(table_.columns.size());
    row_[place] = std::move(value);
  }

  void EndRow() {
    constexpr size_t kRowsInABox = 1000;
    table_.rows.push_back(std::exchange(row_, {}));
    row_.reserve(table_.columns.size());
    next_place_ = 0;
    ++count_;
    if (session_.json || table_.rows.size() == kRowsInABox) Flush();
  }

  // Shows what has come, also after a failure.
  absl::Status Finish(const absl::Status& status) {
    Flush();
    if (status.ok() && !session_.json) {
      Print(fmt::format("{} {} in set\n", count_, count_ == 1 ? "row" : "rows"));
    }
    return status;
  }

 private:
  // Past the last if the column is new. A search for every cell would be quadratic in the bins.
  size_t PlaceOf(std::string_view column) const {
    const std::vector<std::string>& known = table_.columns;
    if (next_place_ < known.size() && known[next_place_] == column) return next_place_;
    // Within a row, only the key and the metadata can share a name with a bin.
    if (table_.rows.empty() && column != "PK" && !column.starts_with('{')) return known.size();
    return static_cast<size_t>(std::ranges::find(known, column) - known.begin());
  }

  void Flush() {
    for (std::vector<Value>& row : table_.rows) row.resize(table_.columns.size());
    Print(session_.json ? FormatJsonLines(table_) : FormatBoxed(table_));
    table_.columns.clear();
    table_.rows.clear();
  }

  const Session& session_;
  Table table_;
  size_t next_place_ = 0;
  std::vector<Value> row_;
  uint64_t count_ = 0;
};

absl::StatusOr<Selected> ScanSelected(Scanner& in) {
  Selected column{Selected::Kind::kBin};
  if (in.AtString()) {
    ASSIGN_OR_RETURN(column.text, ScanName(in, "a bin's name"));
  } else {
    ASSIGN_OR_RETURN(column.text, in.RawText("a bin or an expression", {",", "as", "from"}));
    if (!IsUtf8(column.text)) return Error(kStatementSyntax, "{} is not UTF-8", Quote(column.text));
    const auto in_word = [](unsigned char c) {
      return c >= 0x80 || std::isalnum(c) || c == '_' || c == '-';
    };
    if (!std::ranges::all_of(column.text, in_word)) column.kind = Selected::Kind::kExpression;
    if (ToJmesPath(column.text) == "$key" && column.kind == Selected::Kind::kBin) {
      column = {Selected::Kind::kKey, "PK"};
    }
  }
  column.heading = column.text;
  if (column.kind == Selected::Kind::kExpression) column.text = ToJmesPath(column.text);
  if (in.Accept("as")) {
    ASSIGN_OR_RETURN(column.heading, ScanName(in, "the column's name"));
  }
  return column;
}

// None for `*`.
absl::StatusOr<std::vector<Selected>> ScanSelectList(Scanner& in) {
  std::vector<Selected> columns;
  if (in.Accept("*")) return columns;
  std::set<std::string> headings;
  do {
    ASSIGN_OR_RETURN(Selected column, ScanSelected(in));
    if (!headings.insert(column.heading).second) {
      return Error(kStatementSyntax, "{} is named twice", Quote(column.heading));
    }
    columns.push_back(std::move(column));
  } while (in.Accept(","));
  return columns;
}

// What a `select` asks for, and how it shows each record.
class Projection {
 public:
  explicit Projection(std::vector<Selected> columns)
      : columns_(std::move(columns)),
        computed_(std::ranges::count(columns_, Selected::Kind::kExpression, &Selected::kind) > 0) {}

  bool computed() const { return computed_; }

  template <typename Request>
  void AddBins(Request& request) const {
    for (const Selected& column : columns_) {
      if (column.kind == Selected::Kind::kBin) request.add_bins(column.text);
    }
  }

  template <typename Request>
  void AddTransform(Request& request) const {
    for (const Selected& column : columns_) {
      if (column.kind == Selected::Kind::kKey) continue;
      (*request.mutable_transform()->mutable_columns())[column.heading] =
          column.kind == Selected::Kind::kBin ? ToJson(Value::String(column.text)) : column.text;
    }
  }

  // `values` are the record's bins, or what the transform made of it.
  void Show(const Value& key, const MapView& values, RowPrinter& rows) const {
    if (columns_.empty()) {
      // A bin that is called PK takes the key's place: a JSON object cannot have a name twice.
      rows.Cell("PK", key);
      for (const auto [name, value] : values) rows.Cell(name.as_string(), Value(value));
    }
    for (const auto& [kind, text, heading] : columns_) {
      rows.Cell(heading,
                kind == Selected::Kind::kKey ? key : Value(values[computed_ ? heading : text]));
    }
  }

 private:
  const std::vector<Selected> columns_;
  const bool computed_;
};

absl::Status ShowRecord(const Projection& projection, const Value& key, const v1::Record& record,
                        const v1::Value* row, const Session& session, RowPrinter& rows) {
  ASSIGN_OR_RETURN(const Value values, row != nullptr ? FromWire(*row) : BinsOf(record));
  if (!values.view().is(Type::kMap)) return Error(kInvalidValue, "the server sent no columns");
  projection.Show(key, values.view().as_map(), rows);
  if (session.print_metadata && record.generation() != 0) {
    rows.Cell("{ttl}", Value::Int(record.ttl()));
    rows.Cell("{generation}", Value::Int(record.generation()));
  }
  rows.EndRow();
  return absl::OkStatus();
}

absl::Status SelectByKey(const Projection& projection, const SetName& set, const Value& key,
                         const Session& session, RowPrinter& rows) {
  if (!projection.computed()) {
    auto request = RequestFor<v1::GetRequest>(set, key);
    request.set_format(v1::FORMAT_MSGPACK);
    projection.AddBins(request);
    ASSIGN_OR_RETURN(const auto result, session.Call<v1::RecordResult>("Records.Get", request));
    return ShowRecord(projection, key, result.record(), nullptr, session, rows);
  }
  auto request = RequestFor<v1::TransformRequest>(set);
  request.set_format(v1::FORMAT_MSGPACK);
  WriteKey(key, *request.add_keys());
  projection.AddTransform(request);
  ASSIGN_OR_RETURN(const auto reply,
                   session.Call<v1::TransformResponse>("Executor.Transform", request));
  for (const v1::TransformResult& result : reply.results()) {
    if (result.has_error()) return FromWire(result.error());
    for (const v1::Value& row : result.rows()) {
      RETURN_IF_ERROR(ShowRecord(projection, key, {}, &row, session, rows));
    }
  }
  return absl::OkStatus();
}

absl::Status SelectByQuery(const Projection& projection, v1::QueryRequest request,
                           const Session& session, RowPrinter& rows) {
  request.set_format(v1::FORMAT_MSGPACK);
  projection.computed() ? projection.AddTransform(request) : projection.AddBins(request);
  v1::QueryResponse reply;
  return ForEachReply(session.client, "Executor.Query", request, reply, {}, [&] {
    for (const v1::QueryResult& result : reply.results()) {
      const v1::Value* row = result.rows().empty() ? nullptr : &result.rows(0);
      RETURN_IF_ERROR(ShowRecord(projection, KeyOf(result.record().key()), result.record(), row,
                                 session, rows));
    }
    return FlushOutput();
  });
}

absl::Status ExplainQuery(const Projection& projection, v1::QueryRequest request,
                          const Session& session) {
  request.set_explain(true);
  request.set_format(v1::FORMAT_JSON);
  if (projection.computed()) projection.AddTransform(request);
  v1::QueryResponse reply;
  return ForEachReply(session.client, "Executor.Query", request, reply, {}, [&]() -> absl::Status {
    ValueWriter parameters;
    parameters.BeginList();
    for (const v1::Value& parameter : reply.sql_parameters()) {
      ASSIGN_OR_RETURN(const Value value, FromWire(parameter));
      parameters.Append(value);
    }
    parameters.EndList();
    if (session.json) {
      session.Show({.columns = {"sql", "parameters"},
                    .rows = {{Value::String(reply.sql()), Value(parameters.view())}}});
    } else if (reply.sql().empty()) {
      Print("Nothing is pushed down: the set is not in a SQL source.\n");
    } else {
      Print(fmt::format("{}\nParameters: {}\n", reply.sql(), ToJson(parameters.view())));
    }
    return absl::OkStatus();
  });
}

template <bool kExplain>
absl::Status RunSelect(Scanner& in, Session& session) {
  ASSIGN_OR_RETURN(std::vector<Selected> columns, ScanSelectList(in));
  RETURN_IF_ERROR(in.Expect("from"));
  ASSIGN_OR_RETURN(const SetName set, ScanSet(in));
  ASSIGN_OR_RETURN(const Where where, ScanWhere(in));
  auto request = RequestFor<v1::QueryRequest>(set);
  request.set_filter(where.filter);
  if (in.AcceptClause("limit")) {
    ASSIGN_OR_RETURN(const int64_t limit, ScanInteger(in, "a limit", 1, INT64_MAX));
    request.set_limit(static_cast<uint64_t>(limit));
  }
  RETURN_IF_ERROR(in.End());
  const Projection projection(std::move(columns));
  if (kExplain) {
    if (where.key) return Error(kStatementSyntax, "explain is for reading a set, not one key");
    return ExplainQuery(projection, std::move(request), session);
  }
  RowPrinter rows(session);
  return rows.Finish(where.key ? SelectByKey(projection, set, *where.key, session, rows)
                               : SelectByQuery(projection, std::move(request), session, rows));
}

absl::Status RunAggregate(Scanner& in, Session& session) {
  ASSIGN_OR_RETURN(const FunctionCall call, ScanCall(in));
  RETURN_IF_ERROR(in.Expect("on"));
  ASSIGN_OR_RETURN(const SetName set, ScanSet(in));
  ASSIGN_OR_RETURN(const Where where, ScanWhere(in));
  RETURN_IF_ERROR(in.End());
  if (where.key) return Error(kStatementSyntax, "aggregate reads a set, not one key");

  auto request = RequestFor<v1::AggregateRequest>(set);
  request.set_function(call.function);
  for (const Value& arg : call.args) WriteValue(arg, v1::FORMAT_MSGPACK, *request.add_args());
  request.set_filter(where.filter);
  request.set_format(v1::FORMAT_MSGPACK);
  const std::string heading = call.function.substr(call.function.rfind('.') + 1);
  v1::AggregateResponse reply;
  RowPrinter rows(session);
  return rows.Finish(ForEachReply(session.client, "Executor.Aggregate", request, reply, {}, [&] {
    for (const v1::Value& value : reply.values()) {
      ASSIGN_OR_RETURN(Value item, FromWire(value));
      rows.Cell(heading, std::move(item));
      rows.EndRow();
    }
    return FlushOutput();
  }));
}

absl::StatusOr<std::vector<v1::Set>> AllSets(const Session& session) {
  std::vector<v1::Set> sets;
  v1::ListSetsRequest request;
  request.set_page_size(1000);
  do {
    ASSIGN_OR_RETURN(const auto page,
                     session.Call<v1::ListSetsResponse>("Records.ListSets", request));
    sets.insert(sets.end(), page.sets().begin(), page.sets().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return sets;
}

absl::Status RunShowSets(Scanner& in, Session& session) {
  RETURN_IF_ERROR(in.End());
  ASSIGN_OR_RETURN(const std::vector<v1::Set> sets, AllSets(session));
  Table table{.columns = {"namespace", "set"}};
  for (const v1::Set& set : sets) {
    table.rows.push_back({Value::String(set.namespace_()), Value::String(set.set())});
  }
  session.Show(table);
  return absl::OkStatus();
}

std::vector<std::string> SetNames(const Session& session) {
  std::vector<std::string> names;
  for (const v1::Set& set : AllSets(session).value_or(std::vector<v1::Set>())) {
    names.push_back(set.namespace_() + "." + set.set());
  }
  return names;
}

}  // namespace

void AddQueryStatements(Language& language) {
  language.statements.insert(
      language.statements.end(),
      {
          {"select", "*|COLUMN [as NAME], ... from NS.SET [where PK = KEY|CONDITION] [limit N]",
           "Shows records. A COLUMN is PK, a bin or an expression.", RunSelect<false>},
          {"explain select", "...", "Shows the SQL that a source would be sent.", RunSelect<true>},
          {"aggregate", "MODULE.FUNCTION(VALUE, ...) on NS.SET [where CONDITION]",
           "Runs a stream UDF on a set.", RunAggregate},
          {"show sets", "", "Lists the sets of every namespace.", RunShowSets},
      });
  for (const char* word : {"from", "into", "on"}) language.names.push_back({word, SetNames});
}

}  // namespace perigee::shell
