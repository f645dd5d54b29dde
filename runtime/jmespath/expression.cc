#include "runtime/jmespath/expression.h"

#include "base/text.h"
#include "runtime/jmespath/failure.h"
#include "runtime/jmespath/parser.h"

namespace perigee::jmespath {

absl::StatusOr<Expression> Expression::Compile(std::string_view text, const Scope& scope) {
  if (text.size() > kMaxExpressionBytes) {
    return Error(kLimitExceeded, "the expression has {} bytes; the limit is {}", text.size(),
                 kMaxExpressionBytes);
  }
  if (!IsUtf8(text)) return Error(kSyntax, "the expression is not UTF-8");
  return Catching([&] {
    auto compiled = std::make_shared<Compiled>();
    compiled->text = text;
    compiled->root = Parse(WithoutBom(text), scope);
    compiled->reads_variable.resize(scope.variables.size());
    compiled->NoteReads(compiled->root, /*on_document=*/true);
    return Expression(std::move(compiled));
  });
}

Expression Expression::WithRoot(Node root) const {
  auto compiled = std::make_shared<Compiled>(Compiled{compiled_->text, std::move(root)});
  compiled->reads_variable.resize(compiled_->reads_variable.size());
  compiled->NoteReads(compiled->root, /*on_document=*/true);
  return Expression(std::move(compiled));
}

void Expression::Compiled::NoteReads(const Node& node, bool on_document) {
  switch (node.kind) {
    case Kind::kRoot:
      reads_document = true;
      break;
    case Kind::kParameter:
      reads_variable[node.index] = true;
      break;
    case Kind::kCurrent:
    case Kind::kField:
    case Kind::kIndex:
    case Kind::kEach:
    case Kind::kEachValue:
    case Kind::kFlatten:
    case Kind::kFilter:
    case Kind::kSlice:
      reads_document |= on_document;
      break;
    case Kind::kReference:
      on_document = false;
      break;
    default:
      break;
  }
  for (const Node& child : node.children) {
    NoteReads(child, on_document);
    if (node.kind == Kind::kPath || node.kind == Kind::kPipe) on_document = false;
  }
}

}  // namespace perigee::jmespath
