#include "runtime/jmespath/parser.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "base/text.h"
#include "record/value_writer.h"
#include "runtime/jmespath/binder.h"
#include "runtime/jmespath/failure.h"
#include "runtime/jmespath/lexer.h"

namespace perigee::jmespath {
namespace {

// How tightly a token binds to what is on its left.
enum Power : uint8_t {
  kNoPower,
  kPipePower,
  kConditionalPower,
  kOrPower,
  kAndPower,
  kComparisonPower,
  kSumPower,
  kProductPower,
  kFlattenPower,
  kWildcardPower,  // A projection takes in only what binds more tightly.
  kFilterPower,
  kDotPower,
  kBracketPower,
};

struct Infix {
  Power power;
  Kind kind;
};

Infix InfixOf(Symbol symbol) {
  // clang-format off
  switch (symbol) {
    case Symbol::kPipe:           return {kPipePower, Kind::kPipe};
    case Symbol::kQuestion:       return {kConditionalPower, Kind::kConditional};
    case Symbol::kOr:             return {kOrPower, Kind::kOr};
    case Symbol::kAnd:            return {kAndPower, Kind::kAnd};
    case Symbol::kEqual:          return {kComparisonPower, Kind::kEqual};
    case Symbol::kNotEqual:       return {kComparisonPower, Kind::kNotEqual};
    case Symbol::kLess:           return {kComparisonPower, Kind::kLess};
    case Symbol::kLessOrEqual:    return {kComparisonPower, Kind::kLessOrEqual};
    case Symbol::kGreater:        return {kComparisonPower, Kind::kGreater};
    case Symbol::kGreaterOrEqual: return {kComparisonPower, Kind::kGreaterOrEqual};
    case Symbol::kPlus:           return {kSumPower, Kind::kAdd};
    case Symbol::kMinus:          return {kSumPower, Kind::kSubtract};
    case Symbol::kStar:
    case Symbol::kTimes:          return {kProductPower, Kind::kMultiply};
    case Symbol::kDivide:         return {kProductPower, Kind::kDivide};
    case Symbol::kFloorDivide:    return {kProductPower, Kind::kFloorDivide};
    case Symbol::kModulo:         return {kProductPower, Kind::kModulo};
    case Symbol::kFlatten:        return {kFlattenPower, Kind::kPath};
    case Symbol::kOpenFilter:     return {kFilterPower, Kind::kPath};
    case Symbol::kDot:            return {kDotPower, Kind::kPath};
    case Symbol::kOpenBracket:    return {kBracketPower, Kind::kPath};
    default:                      return {kNoPower, Kind::kCurrent};
  }
  // clang-format on
}

[[noreturn]] void RaiseTooDeep(uint32_t position) {
  RaiseAt(position, Error(kLimitExceeded, "the expression is nested deeper than the limit of {}",
                          kMaxExpressionDepth));
}

Node NodeAt(const Token& token, Kind kind) { return {.kind = kind, .position = token.position}; }

void Adopt(Node& parent, Node&& child) {
  parent.height = std::max(parent.height, child.height + 1);
  if (parent.height > kMaxExpressionDepth) RaiseTooDeep(child.position);
  parent.children.push_back(std::move(child));
}

Node Wrap(const Token& token, Kind kind, Node&& child) {
  Node node = NodeAt(token, kind);
  node.name = token.text;
  Adopt(node, std::move(child));
  return node;
}

// Chains of these are one node, so that a long one is not a deep one.
bool Chains(Kind kind) {
  return kind == Kind::kPath || kind == Kind::kPipe || kind == Kind::kOr || kind == Kind::kAnd;
}

class Parser {
 public:
  Parser(std::string_view text, const Scope& scope) : tokens_(Tokenize(text)), binder_(scope) {}

  Node Whole() {
    Node root = Until(kNoPower);
    Expect(Symbol::kEnd, "an operator or the end");
    return root;
  }

 private:
  const Token& Peek(size_t ahead = 0) const {
    return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
  }
  bool Sees(Symbol symbol, size_t ahead = 0) const { return Peek(ahead).symbol == symbol; }
  const Token& Take() {
    const Token& token = Peek();
    ++next_;
    return token;
  }
  bool Accept(Symbol symbol) {
    if (!Sees(symbol)) return false;
    ++next_;
    return true;
  }
  const Token& Expect(Symbol symbol, std::string_view wanted) {
    if (!Sees(symbol)) Unexpected(Peek(), wanted);
    return Take();
  }

  [[noreturn]] static void Unexpected(const Token& token, std::string_view wanted) {
    std::string found = token.symbol == Symbol::kEnd ? "the end" : Quote(token.text);
    if (token.symbol == Symbol::kNumber) {
      found += fmt::format("; a number goes in backticks, as `{}`", token.text);
    } else if (token.symbol == Symbol::kAssign) {
      found += "; compare with ==";
    }
    RaiseAt(token.position, Error(kSyntax, "expected {}, found {}", wanted, found));
  }

  // An expression, up to the first token that binds no more tightly than `power`.
  Node Until(Power power) {
    thread_local int depth = 0;
    const Descent descent(depth, 1);
    if (depth > kMaxExpressionDepth) RaiseTooDeep(Peek().position);

    Node left = Operand();
    while (InfixOf(Peek().symbol).power > power) {
      const Token& token = Take();
      const Kind kind = InfixOf(token.symbol).kind;
      if (left.kind != kind || !Chains(kind)) left = Wrap(token, kind, std::move(left));
      AdoptRight(token, left);
    }
    return left;
  }

  void AdoptRight(const Token& token, Node& node) {
    if (token.symbol == Symbol::kDot) {
      Adopt(node, AfterDot(kDotPower));
    } else if (node.kind == Kind::kPath) {
      Adopt(node, Bracketed(token));
    } else if (node.kind == Kind::kConditional) {
      Adopt(node, Until(kNoPower));
      Expect(Symbol::kColon, "':'");
      Adopt(node, Until(kPipePower));
    } else {
      Adopt(node, Until(InfixOf(token.symbol).power));
    }
  }

  Node Operand() {
    const Token& token = Take();
    switch (token.symbol) {
      case Symbol::kName:
        return Named(token);
      case Symbol::kQuotedName:
        return Field(token);
      case Symbol::kLiteral:
        return {.kind = Kind::kLiteral, .position = token.position, .value = token.value};
      case Symbol::kVariable:
        return Variable(token);
      case Symbol::kCurrent:
        return NodeAt(token, Kind::kCurrent);
      case Symbol::kRoot:
        return NodeAt(token, Kind::kRoot);
      case Symbol::kNot:
        return Unary(token, Kind::kNot);
      case Symbol::kMinus:
        return Unary(token, Kind::kNegate);
      case Symbol::kPlus:
        return Unary(token, Kind::kPositive);
      case Symbol::kStar:
        return Projection(token, Kind::kEachValue, kWildcardPower);
      case Symbol::kOpenBracket:
        return SeesSubscript() ? Bracketed(token) : List(token);
      case Symbol::kFlatten:
      case Symbol::kOpenFilter:
        return Bracketed(token);
      case Symbol::kOpenBrace:
        return Object(token);
      case Symbol::kOpenParen:
        return Closed(Symbol::kCloseParen, "')'");
      default:
        Unexpected(token, "an expression");
    }
  }

  Node Closed(Symbol closer, std::string_view spelling) {
    Node inner = Until(kNoPower);
    Expect(closer, spelling);
    return inner;
  }

  Node Unary(const Token& token, Kind kind) { return Wrap(token, kind, Until(kProductPower)); }

  static Node Field(const Token& token) {
    Node field = NodeAt(token, Kind::kField);
    field.name = token.value.view().as_string();
    field.value = token.value;
    return field;
  }

  Node Variable(const Token& token) {
    Node variable = NodeAt(token, Kind::kVariable);
    variable.name = token.text.substr(1);
    binder_.BindVariable(variable);
    return variable;
  }

  Node Named(const Token& token) {
    if (token.text == "let" && Sees(Symbol::kVariable)) return Let(token);
    if (Sees(Symbol::kOpenParen)) return FunctionCall(token, std::string(token.text));
    if (Sees(Symbol::kDot) && Sees(Symbol::kName, 1) && Sees(Symbol::kDot, 2) &&
        Sees(Symbol::kName, 3) && Sees(Symbol::kOpenParen, 4) &&
        binder_.IsNamespace(token.text, Peek(1).text)) {
      std::string name = fmt::format("{}.{}.{}", token.text, Peek(1).text, Peek(3).text);
      next_ += 4;
      return FunctionCall(token, std::move(name));
    }
    return Field(token);
  }

  // The "a.b." before the token.
  std::string PathBefore(const Token& token) const {
    const Token* first = &token;
    while (first - tokens_.data() >= 2 && first[-1].symbol == Symbol::kDot &&
           first[-2].symbol == Symbol::kName) {
      first -= 2;
    }
    std::string path;
    for (; first != &token; ++first) path += first->text;
    return path;
  }

  Node FunctionCall(const Token& token, std::string name) {
    Node call = NodeAt(token, Kind::kFunctionCall);
    call.name = std::move(name);
    Take();
    if (!Accept(Symbol::kCloseParen)) {
      do {
        const Token& first = Peek();
        Adopt(call, Accept(Symbol::kAmpersand) ? Wrap(first, Kind::kReference, Until(kNoPower))
                                               : Until(kNoPower));
      } while (Accept(Symbol::kComma));
      Expect(Symbol::kCloseParen, "',' or ')'");
    }
    binder_.BindCall(call, PathBefore(token));
    return call;
  }

  Node Let(const Token& token) {
    Node let = NodeAt(token, Kind::kLet);
    std::vector<std::pair<size_t, std::string_view>> bindings;
    do {
      const std::string_view name = Expect(Symbol::kVariable, "a variable").text.substr(1);
      Expect(Symbol::kAssign, "'='");
      bindings.emplace_back(binder_.Reserve(), name);
      Adopt(let, Until(kNoPower));
    } while (Accept(Symbol::kComma));
    if (Peek().text != "in") Unexpected(Peek(), "',' or 'in'");
    Take();
    for (const auto& [slot, name] : bindings) binder_.Name(slot, name);
    Adopt(let, Until(kNoPower));
    let.index = static_cast<int64_t>(bindings.front().first);
    binder_.ReleaseFrom(bindings.front().first);
    return let;
  }

  Node AfterDot(Power power) {
    const Token& token = Peek();
    if (Accept(Symbol::kOpenBracket)) return List(token);
    if (Accept(Symbol::kOpenBrace)) return Object(token);
    if (Sees(Symbol::kName) || Sees(Symbol::kQuotedName) || Sees(Symbol::kStar)) {
      return Until(power);
    }
    Unexpected(token, "a name, '*', '[' or '{' after the dot");
  }

  // A node whose child is what follows, to be applied to each element.
  Node Projection(const Token& token, Kind kind, Power power) {
    const Token& next = Peek();
    if (Sees(Symbol::kOpenBracket) || Sees(Symbol::kOpenFilter)) {
      return Wrap(token, kind, Until(power));
    }
    if (!Accept(Symbol::kDot)) return Wrap(token, kind, NodeAt(token, Kind::kCurrent));
    Node each = AfterDot(power);
    if (each.kind != Kind::kList && each.kind != Kind::kObject) {
      return Wrap(token, kind, std::move(each));
    }
    // A dot stops at null, so a null element gives no list or object of nulls.
    Node path = Wrap(next, Kind::kPath, NodeAt(next, Kind::kCurrent));
    Adopt(path, std::move(each));
    return Wrap(token, kind, std::move(path));
  }

  bool SeesSubscript() const {
    return Sees(Symbol::kNumber) || Sees(Symbol::kColon) ||
           (Sees(Symbol::kStar) && Sees(Symbol::kCloseBracket, 1));
  }

  // What starts with "[", "[]" or "[?" and applies to the current value.
  Node Bracketed(const Token& open) {
    if (open.symbol == Symbol::kFlatten) return Projection(open, Kind::kFlatten, kFlattenPower);
    if (open.symbol == Symbol::kOpenFilter) {
      Node condition = Closed(Symbol::kCloseBracket, "']'");
      Node filter = Projection(open, Kind::kFilter, kFilterPower);
      Adopt(filter, std::move(condition));
      return filter;
    }
    if (!SeesSubscript()) Unexpected(Peek(), "an index, a slice or '*'");
    if (Accept(Symbol::kStar)) {
      Take();
      return Projection(open, Kind::kEach, kWildcardPower);
    }
    Slice slice = {.start = OptionalNumber()};
    if (Accept(Symbol::kCloseBracket)) {
      return {.kind = Kind::kIndex, .position = open.position, .index = *slice.start};
    }
    Expect(Symbol::kColon, "':' or ']'");
    slice.stop = OptionalNumber();
    if (Accept(Symbol::kColon)) slice.step = OptionalNumber().value_or(1);
    Expect(Symbol::kCloseBracket, "']'");
    if (slice.step == 0) RaiseAt(open.position, Error(kInvalidValue, "a slice's step cannot be 0"));
    Node node = Projection(open, Kind::kSlice, kWildcardPower);
    node.slice = slice;
    return node;
  }

  std::optional<int64_t> OptionalNumber() {
    if (!Sees(Symbol::kNumber)) return std::nullopt;
    return Take().value.view().as_int();
  }

  Node List(const Token& open) {
    Node list = NodeAt(open, Kind::kList);
    do {
      Adopt(list, Until(kNoPower));
    } while (Accept(Symbol::kComma));
    Expect(Symbol::kCloseBracket, "',' or ']'");
    return list;
  }

  Node Object(const Token& open) {
    std::map<std::string_view, Node> entries;
    do {
      const Token& key = Sees(Symbol::kQuotedName) ? Take() : Expect(Symbol::kName, "a key");
      Expect(Symbol::kColon, "':'");
      entries[key.value.view().as_string()] = Until(kNoPower);
    } while (Accept(Symbol::kComma));
    Expect(Symbol::kCloseBrace, "',' or '}'");

    Node object = NodeAt(open, Kind::kObject);
    ValueWriter keys;
    keys.BeginList();
    for (auto& [key, value] : entries) {
      keys.String(key);
      Adopt(object, std::move(value));
    }
    keys.EndList();
    object.value = Value(keys.view());
    return object;
  }

  const std::vector<Token> tokens_;
  size_t next_ = 0;
  Binder binder_;
};

}  // namespace

Node Parse(std::string_view text, const Scope& scope) { return Parser(text, scope).Whole(); }

}  // namespace perigee::jmespath
