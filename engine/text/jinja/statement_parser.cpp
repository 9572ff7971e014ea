#include <algorithm>
#include <initializer_list>

#include <fmt/core.h>

#include "engine/text/jinja/expression_parser.hpp"
#include "engine/text/jinja/syntax.hpp"

namespace troupe::engine::jinja {
namespace {

class statement_parser {
public:
  explicit statement_parser(std::string_view source) : in_(read_tokens(source)) {}

  /// Reads up to one of the tags `closers` and stops before its name. With none, reads to the end.
  node block(std::initializer_list<std::string_view> closers) {
    const depth_guard nested = in_.nest();
    node result = in_.make(node_kind::block);
    while (in_.peek().kind != token_kind::end) {
      if (in_.peek().kind == token_kind::text) {
        result.add(print(in_.make(node_kind::constant, in_.next().text)));
      } else if (in_.take("{{")) {
        result.add(print(expressions()));
        in_.expect("}}");
      } else {
        in_.expect("{%");
        if (std::ranges::any_of(closers, [this](auto name) { return in_.sees(name); })) {
          return result;
        }
        result.add(statement());
        in_.expect("%}");
      }
    }
    if (closers.size() > 0) {
      in_.refuse(fmt::format("\"{}\"", *closers.begin()));
    }
    return result;
  }

private:
  [[nodiscard]] node print(node expression) const {
    return in_.make(node_kind::print, {}, std::move(expression));
  }

  node expressions() { return in_.tuple_of(&expression_parser::expression); }

  /// Ends the current tag, and reads the block after it.
  node body(std::initializer_list<std::string_view> closers) {
    in_.take(":");
    in_.expect("%}");
    return block(closers);
  }

  /// The same, with the closing tag's name. No loop around it can be left from within.
  node enclosed_body(std::string_view closer) {
    const bool was_in_loop = std::exchange(in_loop_, false);
    node result = body({closer});
    in_loop_ = was_in_loop;
    in_.next();
    return result;
  }

  /// Reads all but the last "%}".
  node statement() {
    if (in_.take("if")) {
      return branches();
    }
    if (in_.take("for")) {
      return loop();
    }
    if (in_.take("set")) {
      return assignment();
    }
    if (in_.take("macro")) {
      return macro();
    }
    if (in_.take("filter")) {
      return print(filtered_capture(in_.filter(node()), "endfilter"));
    }
    if (in_.take("generation")) {
      // It marks the assistant's text for training, and changes no output.
      return in_.make(node_kind::scope, {}, enclosed_body("endgeneration"));
    }
    if (in_loop_ && in_.take("break")) {
      return in_.make(node_kind::leave_loop);
    }
    if (in_loop_ && in_.take("continue")) {
      return in_.make(node_kind::next_item);
    }
    in_.refuse("if, for, set, macro, filter, generation, raw, or in a loop break or continue,");
  }

  node branches() {
    node result = in_.make(node_kind::branches);
    do {
      result.add(expressions());
      result.add(body({"endif", "elif", "else"}));
    } while (in_.take("elif"));
    if (in_.take("else")) {
      result.add(in_.make(node_kind::constant, true));
      result.add(body({"endif"}));
    }
    in_.next();
    return result;
  }

  node loop() {
    node result = in_.make(node_kind::loop);
    result.add(in_.tuple_of(&expression_parser::target));
    in_.expect("in");
    result.add(in_.tuple_of(&expression_parser::disjunction));
    result.add(in_.take("if") ? in_.expression() : in_.make(node_kind::constant, true));
    const bool was_in_loop = std::exchange(in_loop_, true);
    result.add(body({"endfor", "else"}));
    in_loop_ = was_in_loop;
    result.add(in_.take("else") ? body({"endfor"}) : in_.make(node_kind::block));
    in_.next();
    return result;
  }

  node assignment() {
    node result = in_.make(node_kind::assignment);
    result.add(in_.tuple_of(&expression_parser::target));
    result.add(in_.take("=") ? expressions() : filtered_capture(node(), "endset"));
    return result;
  }

  /// Adds to the chain `filters`, then puts the body's output in the place of its empty input.
  node filtered_capture(node filters, std::string_view closer) {
    while (in_.take("|")) {
      filters = in_.filter(std::move(filters));
    }
    return with_input(std::move(filters), in_.make(node_kind::capture, {}, enclosed_body(closer)));
  }

  static node with_input(node filters, node input) {
    if (filters.kind != node_kind::filter) {
      return input;
    }
    std::vector<node> parts = std::exchange(filters.parts, {});
    parts.front() = with_input(std::move(parts.front()), std::move(input));
    for (node& part : parts) {
      filters.add(std::move(part));
    }
    return filters;
  }

  node macro() {
    node result = in_.make(node_kind::macro, in_.name());
    in_.expect("(");
    while (!in_.take(")")) {
      node parameter = in_.make(node_kind::keyword, in_.name());
      parameter.add(in_.take("=") ? in_.expression() : node());
      result.add(std::move(parameter));
      if (!in_.sees(")")) {
        in_.expect(",");
      }
    }
    result.add(enclosed_body("endmacro"));
    return result;
  }

  expression_parser in_;
  bool in_loop_ = false;
};

} // namespace

node parse(std::string_view source) {
  return statement_parser(source).block({});
}

} // namespace troupe::engine::jinja
