#include "engine/text/jinja/expression_parser.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include <fmt/core.h>

namespace troupe::engine::jinja {

void node::add(node part) {
  height = std::max(height, part.height + 1);
  check_depth(height, max_depth);
  parts.push_back(std::move(part));
}

const token& expression_parser::peek(std::size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

bool expression_parser::sees(std::string_view text, std::size_t ahead) const {
  const token& seen = peek(ahead);
  return (seen.kind == token_kind::name || seen.kind == token_kind::symbol) && seen.text == text;
}

const token& expression_parser::next() {
  const token& taken = peek();
  ++position_;
  return taken;
}

bool expression_parser::take(std::string_view text) {
  const bool seen = sees(text);
  position_ += seen ? 1 : 0;
  return seen;
}

void expression_parser::expect(std::string_view text) {
  if (!take(text)) {
    refuse(fmt::format("\"{}\"", text));
  }
}

value expression_parser::name() {
  if (peek().kind != token_kind::name) {
    refuse("a name");
  }
  return next().text;
}

void expression_parser::refuse(std::string_view expected) const {
  const token& seen = peek();
  std::string shown = fmt::format("\"{}\"", seen.text);
  if (seen.kind == token_kind::end) {
    shown = "the end";
  } else if (seen.kind == token_kind::string || seen.kind == token_kind::text) {
    shown = "a string";
  }
  throw error(fmt::format("line {}: expected {} but got {}", seen.line, expected, shown));
}

node expression_parser::tuple_of(rule item) {
  node first = (this->*item)();
  if (!sees(",")) {
    return first;
  }
  node tuple = make(node_kind::tuple_literal, {}, std::move(first));
  while (take(",") && !sees(")") && !sees("}}") && !sees("%}")) {
    tuple.add((this->*item)());
  }
  return tuple;
}

node expression_parser::expression() {
  const depth_guard nested = nest();
  node result = disjunction();
  while (take("if")) {
    node condition = disjunction();
    node otherwise = take("else") ? expression() : node();
    result =
        make(node_kind::choice, {}, std::move(condition), std::move(result), std::move(otherwise));
  }
  return result;
}

node expression_parser::disjunction() {
  node result = conjunction();
  while (take("or")) {
    result = make(node_kind::either, {}, std::move(result), conjunction());
  }
  return result;
}

node expression_parser::target() {
  if (take("(")) {
    const depth_guard nested = nest();
    node tuple = tuple_of(&expression_parser::target);
    expect(")");
    return tuple;
  }
  node variable = make(node_kind::variable, name());
  if (take(".")) {
    return make(node_kind::attribute, name(), std::move(variable));
  }
  return variable;
}

node expression_parser::filter(node self) {
  node call = make(node_kind::filter, name(), std::move(self));
  if (take("(")) {
    return with_arguments(std::move(call));
  }
  return call;
}

node expression_parser::conjunction() {
  node result = negation();
  while (take("and")) {
    result = make(node_kind::both, {}, std::move(result), negation());
  }
  return result;
}

node expression_parser::negation() {
  if (!take("not")) {
    return comparison();
  }
  const depth_guard nested = nest();
  return make(node_kind::negation, {}, negation());
}

node expression_parser::comparison() {
  node left = arithmetic(0);
  std::string_view symbol = take_comparison();
  if (symbol.empty()) {
    return left;
  }
  node result = make(node_kind::comparisons, {}, std::move(left));
  for (; !symbol.empty(); symbol = take_comparison()) {
    node link = make(node_kind::binary, {}, arithmetic(0));
    link.operation = find_operator(symbol);
    result.add(std::move(link));
  }
  return result;
}

std::string_view expression_parser::take_comparison() {
  if (sees("not") && sees("in", 1)) {
    position_ += 2;
    return "not in";
  }
  for (const std::string_view symbol : {"==", "!=", "<", ">", "<=", ">=", "in"}) {
    if (take(symbol)) {
      return symbol;
    }
  }
  return {};
}

node expression_parser::arithmetic(std::size_t level) {
  // Loosest first. Unlike in Python, "**" groups from the left too.
  static constexpr std::array<std::array<std::string_view, 4>, 4> levels{
      {{"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}};
  if (level == levels.size()) {
    node term = signed_term();
    while (sees("|") || sees("is")) {
      term = next().text == "|" ? filter(std::move(term)) : test(std::move(term));
    }
    return term;
  }
  node result = arithmetic(level + 1);
  while (std::ranges::any_of(levels[level], [this](auto symbol) { return sees(symbol); })) {
    const std::string_view symbol = next().text;
    result = operation(symbol, std::move(result), arithmetic(level + 1));
  }
  return result;
}

node expression_parser::signed_term() {
  if (!sees("-") && !sees("+")) {
    return postfixes(primary());
  }
  const depth_guard nested = nest();
  const bool negates = next().text == "-";
  node result = operation("+", make(node_kind::constant, std::int64_t{0}), signed_term());
  if (negates) {
    result.operation = [](const value& /*zero*/, const value& number) { return negate(number); };
  }
  return result;
}

node expression_parser::primary() {
  if (peek().kind == token_kind::number) {
    return number();
  }
  if (peek().kind == token_kind::string) {
    std::string text;
    while (peek().kind == token_kind::string) {
      text += next().text;
    }
    return make(node_kind::constant, std::move(text));
  }
  if (take("true") || take("True")) {
    return make(node_kind::constant, true);
  }
  if (take("false") || take("False")) {
    return make(node_kind::constant, false);
  }
  if (take("none") || take("None")) {
    return make(node_kind::constant, nullptr);
  }
  if (take("(")) {
    node inner =
        sees(")") ? make(node_kind::tuple_literal) : tuple_of(&expression_parser::expression);
    expect(")");
    return inner;
  }
  if (take("[")) {
    return collection(node_kind::list_literal, "]");
  }
  if (take("{")) {
    return collection(node_kind::dict_literal, "}");
  }
  if (peek().kind != token_kind::name) {
    refuse("an expression");
  }
  return make(node_kind::variable, name());
}

node expression_parser::number() {
  const std::string_view text = peek().text;
  const auto read = [&](auto parsed) {
    if (std::from_chars(text.begin(), text.end(), parsed).ec != std::errc()) {
      refuse("a number that fits 64 bits");
    }
    next();
    return make(node_kind::constant, parsed);
  };
  return text.find_first_of(".eE") == std::string_view::npos ? read(std::int64_t{0}) : read(0.0);
}

node expression_parser::collection(node_kind kind, std::string_view closer) {
  node result = make(kind);
  while (!take(closer)) {
    result.add(expression());
    if (kind == node_kind::dict_literal) {
      expect(":");
      result.add(expression());
    }
    if (!sees(closer)) {
      expect(",");
    }
  }
  return result;
}

node expression_parser::postfixes(node source) {
  while (true) {
    if (take(".")) {
      source = peek().kind == token_kind::number
                   ? make(node_kind::subscript, {}, std::move(source), number())
                   : make(node_kind::attribute, name(), std::move(source));
    } else if (take("[")) {
      source = bracketed(std::move(source));
    } else if (take("(")) {
      source = with_arguments(make(node_kind::call, {}, std::move(source)));
    } else {
      return source;
    }
  }
}

node expression_parser::bracketed(node source) {
  const auto bound = [this] { return sees(":") || sees("]") ? node() : expression(); };
  node result =
      make(node_kind::subscript, {}, std::move(source), sees(":") ? node() : expression());
  if (take(":")) {
    result.kind = node_kind::slice;
    result.add(bound());
    result.add(take(":") ? bound() : node());
  }
  expect("]");
  return result;
}

node expression_parser::test(node self) {
  const bool negated = take("not");
  node call = make(node_kind::test, name(), std::move(self));
  const bool has_bare_argument = (peek().kind != token_kind::symbol || sees("[") || sees("{")) &&
                                 !sees("and") && !sees("or") && !sees("else") && !sees("if");
  if (take("(")) {
    call = with_arguments(std::move(call));
  } else if (has_bare_argument) {
    call.add(postfixes(primary()));
  }
  if (negated) {
    return make(node_kind::negation, {}, std::move(call));
  }
  return call;
}

node expression_parser::with_arguments(node call) {
  while (!take(")")) {
    if (take("*") || take("**")) {
      call.add(make(node_kind::spread, {}, expression()));
    } else if (sees("=", 1)) {
      value keyword = name();
      next();
      call.add(make(node_kind::keyword, std::move(keyword), expression()));
    } else {
      call.add(expression());
    }
    if (!sees(")")) {
      expect(",");
    }
  }
  return call;
}

node expression_parser::operation(std::string_view symbol, node left, node right) const {
  node result = make(node_kind::binary, {}, std::move(left), std::move(right));
  result.operation = find_operator(symbol);
  return result;
}

} // namespace troupe::engine::jinja
