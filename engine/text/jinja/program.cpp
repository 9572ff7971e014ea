#include "engine/text/jinja/program.hpp"

#include <memory>

#include <fmt/core.h>

#include "engine/text/jinja/builtins.hpp"
#include "engine/text/jinja/objects.hpp"
#include "engine/text/jinja/printing.hpp"

namespace troupe::engine::jinja {
namespace {

/// What a loop's pass or a macro sets stays in its own scope.
struct scope {
  std::shared_ptr<scope> outer;
  dict variables;
};

using shared_scope = std::shared_ptr<scope>;

shared_scope inside(const shared_scope& outer) {
  spend(2);
  return std::make_shared<scope>(scope{.outer = outer});
}

value look_up(std::string_view name, const shared_scope& innermost) {
  for (const scope* each = innermost.get(); each != nullptr; each = each->outer.get()) {
    if (const value* found = find_named(each->variables, name)) {
      return *found;
    }
  }
  return {};
}

enum class flow : std::uint8_t { onward, next_item, leave_loop };

class interpreter {
public:
  std::string run(const node& root, dict variables, std::chrono::system_clock::time_point now) {
    const shared_scope globals = inside(nullptr);
    globals->variables = global_functions(pool_, now);
    const shared_scope given = inside(globals);
    given->variables = std::move(variables);
    try {
      return output_of(root, inside(given));
    } catch (const error& failure) {
      throw error(fmt::format("line {}: {}", line_, failure.what()));
    }
  }

private:
  [[nodiscard]] depth_guard enter(const node& part) {
    line_ = part.line == 0 ? line_ : part.line;
    spend(1);
    return {depth_, max_depth};
  }

  std::string output_of(const node& body, const shared_scope& names) {
    std::string out;
    execute(body, names, out);
    return out;
  }

  flow execute(const node& statement, const shared_scope& names, std::string& out) {
    const depth_guard entered = enter(statement);
    const std::vector<node>& parts = statement.parts;
    switch (statement.kind) {
      case node_kind::block:
        return run_block(parts, names, out);
      case node_kind::scope:
        return execute(parts[0], inside(names), out);
      case node_kind::branches:
        return run_branches(parts, names, out);
      case node_kind::loop:
        return run_loop(parts, names, out);
      case node_kind::leave_loop:
        return flow::leave_loop;
      case node_kind::next_item:
        return flow::next_item;
      case node_kind::assignment:
        bind(parts[0], evaluate(parts[1], names), names);
        return flow::onward;
      case node_kind::macro:
        define_macro(statement, names);
        return flow::onward;
      default:
        append(out, to_text(evaluate(parts[0], names)));
        return flow::onward;
    }
  }

  flow run_block(const std::vector<node>& statements, const shared_scope& names, std::string& out) {
    for (const node& statement : statements) {
      if (const flow next = execute(statement, names, out); next != flow::onward) {
        return next;
      }
    }
    return flow::onward;
  }

  flow run_branches(const std::vector<node>& parts, const shared_scope& names, std::string& out) {
    for (std::size_t index = 0; index < parts.size(); index += 2) {
      if (evaluate(parts[index], names).truth()) {
        return execute(parts[index + 1], names, out);
      }
    }
    return flow::onward;
  }

  flow run_loop(const std::vector<node>& parts, const shared_scope& names, std::string& out) {
    const node& target = parts[0];
    const value source = iterate(evaluate(parts[1], names));
    const shared_scope trial = inside(names);
    list kept;
    for (const value& item : source.items()) {
      bind(target, item, trial);
      if (evaluate(parts[2], trial).truth()) {
        kept.push_back(item);
      }
    }
    if (kept.empty()) {
      return execute(parts[4], inside(names), out);
    }
    const value items = std::move(kept);
    auto* loop = pool_.make<loop_object>(items, pool_);
    for (const value& item : items.items()) {
      const shared_scope pass = inside(names);
      pass->variables.emplace_back(loop_name_, loop);
      bind(target, item, pass);
      if (execute(parts[3], pass, out) == flow::leave_loop) {
        break;
      }
      loop->advance();
    }
    return flow::onward;
  }

  void bind(const node& target, const value& content, const shared_scope& names) {
    const depth_guard entered = enter(target);
    if (target.kind == node_kind::variable) {
      assign(names->variables, target.label, content);
    } else if (target.kind == node_kind::attribute) {
      evaluate(target.parts[0], names).target().set_attribute(target.label, content);
    } else {
      const value all = iterate(content);
      if (all.items().size() != target.parts.size()) {
        throw error(fmt::format("cannot unpack {} values into {} names", all.items().size(),
                                target.parts.size()));
      }
      for (std::size_t index = 0; index < target.parts.size(); ++index) {
        bind(target.parts[index], all.items()[index], names);
      }
    }
  }

  void define_macro(const node& macro, const shared_scope& names) {
    assign(names->variables, macro.label,
           pool_.make<function_object>([this, &macro, names](const arguments& given) {
             return call_macro(macro, inside(names), given);
           }));
  }

  value call_macro(const node& macro, const shared_scope& names, const arguments& given) {
    const std::size_t count = macro.parts.size() - 1;
    std::size_t used = 0;
    for (std::size_t index = 0; index < count; ++index) {
      const node& parameter = macro.parts[index];
      const value* passed = index < given.positional.size() ? &given.positional[index]
                                                            : find(given.named, parameter.label);
      used += passed == nullptr ? 0 : 1;
      assign(names->variables, parameter.label,
             passed == nullptr ? evaluate(parameter.parts[0], names) : *passed);
    }
    if (used != given.positional.size() + given.named.size()) {
      throw error(
          fmt::format("macro \"{}\" got an argument that it does not take", macro.label.text()));
    }
    return output_of(macro.parts.back(), names);
  }

  value evaluate(const node& expression, const shared_scope& names) {
    const depth_guard entered = enter(expression);
    const auto part = [&](std::size_t index) { return evaluate(expression.parts[index], names); };
    switch (expression.kind) {
      case node_kind::constant:
        return expression.label;
      case node_kind::variable:
        return look_up(expression.label.text(), names);
      case node_kind::negation:
        return !part(0).truth();
      case node_kind::both:
      case node_kind::either: {
        value left = part(0);
        return left.truth() == (expression.kind == node_kind::either) ? left : part(1);
      }
      case node_kind::choice:
        return part(0).truth() ? part(1) : part(2);
      case node_kind::comparisons:
        return compare(expression.parts, names);
      case node_kind::capture:
        return output_of(expression.parts[0], inside(names));
      case node_kind::call:
        return call(expression, names);
      default:
        return combine(expression, evaluate_parts(expression, 0, names));
    }
  }

  /// For the kinds that need all their parts, and no names.
  value combine(const node& expression, arguments given) {
    const list& parts = given.positional;
    line_ = expression.line;
    switch (expression.kind) {
      case node_kind::binary:
        return expression.operation(parts[0], parts[1]);
      case node_kind::attribute:
        return attribute(parts[0], expression.label);
      case node_kind::subscript:
        return item(parts[0], parts[1]);
      case node_kind::slice:
        return slice(parts[0], parts[1], parts[2], parts[3]);
      case node_kind::filter:
        return apply_filter(expression.label.text(), parts[0], given.after(1));
      case node_kind::test:
        return apply_test(expression.label.text(), parts[0], given.after(1));
      case node_kind::dict_literal:
        return to_dict(parts);
      case node_kind::tuple_literal:
        return {std::move(given.positional), list_kind::tuple};
      default:
        return std::move(given.positional);
    }
  }

  static dict to_dict(const list& keys_and_values) {
    dict fields;
    for (std::size_t index = 0; index < keys_and_values.size(); index += 2) {
      assign(fields, keys_and_values[index], keys_and_values[index + 1]);
    }
    return fields;
  }

  arguments evaluate_parts(const node& whole, std::size_t first, const shared_scope& names) {
    arguments given;
    given.positional.reserve(whole.parts.size() - first);
    for (std::size_t index = first; index < whole.parts.size(); ++index) {
      const node& part = whole.parts[index];
      if (part.kind == node_kind::keyword) {
        given.named.emplace_back(part.label, evaluate(part.parts[0], names));
      } else if (part.kind == node_kind::spread) {
        spread(evaluate(part.parts[0], names), given);
      } else {
        given.positional.push_back(evaluate(part, names));
      }
    }
    return given;
  }

  static void spread(const value& source, arguments& given) {
    spend(2 * length(source));
    if (source.is_dict()) {
      given.named.insert(given.named.end(), source.fields().begin(), source.fields().end());
    } else {
      given.positional.insert(given.positional.end(), source.items().begin(), source.items().end());
    }
  }

  bool compare(const std::vector<node>& chain, const shared_scope& names) {
    value left = evaluate(chain[0], names);
    for (std::size_t index = 1; index < chain.size(); ++index) {
      value right = evaluate(chain[index].parts[0], names);
      if (!chain[index].operation(left, right).truth()) {
        return false;
      }
      left = std::move(right);
    }
    return true;
  }

  value call(const node& expression, const shared_scope& names) {
    const node& callee = expression.parts[0];
    const value function = evaluate(callee, names);
    if (function.is_undefined() && callee.label.is_string()) {
      throw error(fmt::format("there is no function or method named \"{}\"", callee.label.text()));
    }
    return function.target().call(evaluate_parts(expression, 1, names));
  }

  /// `source.name` prefers a method to a field of that name, and `source[key]` the other way.
  value attribute(const value& source, const value& name) {
    if (const builtin method = find_method(source, name.text())) {
      return pool_.make<function_object>(
          [method, source](const arguments& given) { return method(source, given); });
    }
    return subscript(source, name);
  }

  value item(const value& source, const value& key) {
    value found = subscript(source, key);
    return found.is_undefined() && key.is_string() ? attribute(source, key) : found;
  }

  object_pool pool_;
  value loop_name_ = "loop";
  std::uint32_t line_ = 1;
  std::size_t depth_ = 0;
};

} // namespace

std::string program::render(dict variables, std::chrono::system_clock::time_point now) const {
  const step_budget budget;
  return interpreter().run(root_, std::move(variables), now);
}

} // namespace troupe::engine::jinja
