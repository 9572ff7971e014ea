#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include "engine/text/text_model.hpp"
#include "engine/types/token_guide.hpp"

// All that touches XGrammar.

namespace troupe::engine {

/// The text is for the client.
class grammar_error : public std::runtime_error {
public:
  using std::runtime_error::runtime_error;
};

struct loaded_grammar {
  /// Any thread may call it.
  std::function<std::shared_ptr<token_guide>()> make_guide;
  std::size_t bytes = 0;
};

/// Compiles for one model's tokens. One thread at a time may call it, and its calls throw
/// `grammar_error`.
class grammar_compiler {
public:
  explicit grammar_compiler(const text_model& model);
  /// From `vocabulary` of another.
  explicit grammar_compiler(const std::string& vocabulary);

  [[nodiscard]] std::string vocabulary() const;

  /// Takes a `sequence_request::grammar`. Nothing bounds its time or its memory.
  [[nodiscard]] loaded_grammar compile(const std::string& grammar);

private:
  struct state;
  std::shared_ptr<state> state_;
};

} // namespace troupe::engine
