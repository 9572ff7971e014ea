#include <random>

#include <catch2/catch.hpp>

#include "test/fuzz/targets/target.hpp"

namespace troupe::fuzz {
namespace {

/// Cuts a piece out, repeats one, or changes a byte.
void mutate(std::string& bytes, std::mt19937& random) {
  const std::size_t start = random() % (bytes.size() + 1);
  const std::size_t length = random() % 16;
  switch (random() % 3) {
    case 0:
      bytes.erase(start, length);
      break;
    case 1:
      bytes.insert(random() % (bytes.size() + 1), bytes.substr(start, length));
      break;
    default:
      bytes.replace(start, 1, 1, static_cast<char>(random()));
  }
}

TEST_CASE("each seed is valid, so that what is made of it gets far") {
  const target* parser = GENERATE(from_range(targets));
  for (const std::string& seed : parser->seeds()) {
    CAPTURE(parser->name, seed);
    CHECK(parser->feed(seed));
  }
}

TEST_CASE("a parser reads or refuses whatever is made of a valid input") {
  const target* parser = GENERATE(from_range(targets));
  const std::vector<std::string> seeds = parser->seeds();
  std::mt19937 random(1);
  for (std::size_t round = 0; round < 3000; ++round) {
    std::string bytes = seeds[round % seeds.size()];
    for (std::size_t count = 1 + (random() % 3); count > 0; --count) {
      mutate(bytes, random);
    }
    CAPTURE(parser->name, round, bytes);
    REQUIRE_NOTHROW(parser->feed(bytes));
  }
}

} // namespace
} // namespace troupe::fuzz
