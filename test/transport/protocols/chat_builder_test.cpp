#include "transport/dialect/chat_builder.hpp"

#include <string>

#include <catch2/catch.hpp>

namespace troupe::transport {
namespace {

TEST_CASE("a piece of reasoning costs only its own length") {
  // A body can hold this much, and copying the whole for each piece would move a terabyte.
  constexpr std::size_t first_bytes = std::size_t{4} << 20U;
  constexpr std::size_t pieces = 250'000;
  chat_builder chat;
  chat.add_reasoning(std::string(first_bytes, 'a'));
  for (std::size_t piece = 0; piece < pieces; ++piece) {
    chat.add_reasoning("b");
  }
  const std::string whole = std::string(first_bytes, 'a') + std::string(pieces, 'b');
  const bool is_joined =
      chat.prompt().messages ==
      R"([{"role":"assistant","content":"","reasoning_content":")" + whole + R"("}])";
  CHECK(is_joined);
}

} // namespace
} // namespace troupe::transport
