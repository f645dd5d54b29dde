#include "service/engine/pushdown/stock_functions.h"

#include <absl/strings/str_split.h>

namespace perigee {
namespace {

struct StockFunction {
  const char* names;  // With spaces between them.
  const char* parameters;
  const char* returns;
  bool deterministic = true;
};

constexpr StockFunction kCommonStock[] = {
    {"abs ceil floor round", "(decimal)", "decimal"},
    {"round", "(decimal, integer)", "decimal"},
    {"mod", "(decimal, decimal)", "decimal"},
    {"sqrt exp ln log10 sin cos tan", "(double)", "double"},
    {"power", "(double, double)", "double"},
    {"lower upper ltrim rtrim trim reverse md5", "(varchar)", "varchar"},
    {"char_length octet_length ascii", "(varchar)", "integer"},
    {"left right repeat substr", "(varchar, integer)", "varchar"},
    {"substr", "(varchar, integer, integer)", "varchar"},
    {"lpad rpad", "(varchar, integer, varchar)", "varchar"},
    {"replace regexp_replace", "(varchar, varchar, varchar)", "varchar"},
    {"concat", "(any, any)", "varchar"},
    {"concat", "(any, any, any)", "varchar"},
    {"version", "()", "varchar"},
};

constexpr StockFunction kMysqlStock[] = {
    {"format", "(decimal, integer)", "varchar"},
    {"format", "(decimal, integer, varchar)", "varchar"},
    {"truncate", "(decimal, integer)", "decimal"},
    {"soundex sha1 hex to_base64 json_unquote", "(varchar)", "varchar"},
    {"sha2", "(varchar, integer)", "varchar"},
    {"crc32", "(varchar)", "bigint"},
    {"locate", "(varchar, varchar)", "integer"},
    {"substring_index", "(varchar, varchar, integer)", "varchar"},
    {"date_format", "(timestamp, varchar)", "varchar"},
    {"datediff", "(date, date)", "integer"},
    {"year month dayofmonth dayofweek", "(date)", "integer"},
    {"last_day", "(date)", "date"},
    {"json_extract", "(varchar, varchar)", "any"},
    {"rand", "()", "double", false},
    {"uuid", "()", "varchar", false},
};

constexpr StockFunction kPostgresStock[] = {
    {"to_char", "(decimal, varchar)", "varchar"},
    {"to_char", "(timestamp, varchar)", "varchar"},
    {"to_number", "(varchar, varchar)", "decimal"},
    {"to_date", "(varchar, varchar)", "date"},
    {"trunc", "(decimal, integer)", "decimal"},
    {"initcap", "(varchar)", "varchar"},
    {"strpos", "(varchar, varchar)", "integer"},
    {"starts_with", "(varchar, varchar)", "boolean"},
    {"split_part", "(varchar, varchar, integer)", "varchar"},
    {"translate", "(varchar, varchar, varchar)", "varchar"},
    {"encode", "(varbinary, varchar)", "varchar"},
    {"sha256", "(varbinary)", "varbinary"},
    {"date_trunc", "(varchar, timestamp)", "timestamp"},
    {"date_part", "(varchar, timestamp)", "double"},
    {"random", "()", "double", false},
    {"gen_random_uuid", "()", "varchar", false},
};

}  // namespace

absl::StatusOr<std::vector<Declaration>> StockFunctions(std::string_view connector,
                                                        const std::string& space) {
  using Stock = std::span<const StockFunction>;
  const Stock own = connector == "postgresql" ? Stock(kPostgresStock) : Stock(kMysqlStock);
  std::vector<Declaration> declarations;
  for (const Stock stock : {Stock(kCommonStock), own}) {
    for (const StockFunction& function : stock) {
      Declaration declaration{.deterministic = function.deterministic,
                              .form = Declaration::Form::kExternal};
      ASSIGN_OR_RETURN(declaration.returns, DataType::Parse(function.returns));
      ASSIGN_OR_RETURN(const std::vector<DataType> types, DataType::ParseList(function.parameters));
      for (const DataType& type : types) declaration.parameters.push_back({"", type});
      for (const absl::string_view name : absl::StrSplit(function.names, ' ')) {
        declaration.name = space + "." + std::string(name);
        declarations.push_back(declaration);
      }
    }
  }
  return declarations;
}

}  // namespace perigee
