#pragma once

#include <cstddef>
#include <string_view>
#include <utility>
#include <vector>

#include "engine/text/jinja/lexer.hpp"
#include "engine/text/jinja/syntax.hpp"

namespace troupe::engine::jinja {

/// Reads a template's tokens one by one, or an expression at a time.
class expression_parser {
public:
  explicit expression_parser(std::vector<token> tokens) : tokens_(std::move(tokens)) {}

  [[nodiscard]] const token& peek(std::size_t ahead = 0) const;
  /// Whether that token is this name or symbol.
  [[nodiscard]] bool sees(std::string_view text, std::size_t ahead = 0) const;
  const token& next();
  bool take(std::string_view text);
  void expect(std::string_view text);
  value name();
  /// Throws `error`, which names the next token.
  [[noreturn]] void refuse(std::string_view expected) const;

  template <class... Nodes>
  [[nodiscard]] node make(node_kind kind, value label = {}, Nodes... parts) const {
    node made{.kind = kind, .line = peek().line, .label = std::move(label)};
    (made.add(std::move(parts)), ...);
    return made;
  }

  [[nodiscard]] depth_guard nest() { return {depth_, max_nesting}; }

  using rule = node (expression_parser::*)();

  /// One item, or with commas a tuple of them.
  node tuple_of(rule item);
  node expression();
  /// An expression that leaves a following `if` alone.
  node disjunction();
  /// A name or an attribute to assign to, or a tuple of them in brackets.
  node target();
  /// The part after a "|".
  node filter(node self);

private:
  node conjunction();
  node negation();
  node comparison();
  std::string_view take_comparison();
  node arithmetic(std::size_t level);
  node signed_term();
  node primary();
  node number();
  node collection(node_kind kind, std::string_view closer);
  node postfixes(node source);
  node bracketed(node source);
  node test(node self);
  /// Adds to `call` what follows a "(".
  node with_arguments(node call);
  [[nodiscard]] node operation(std::string_view symbol, node left, node right) const;

  std::vector<token> tokens_;
  std::size_t position_ = 0;
  std::size_t depth_ = 0;
};

} // namespace troupe::engine::jinja
