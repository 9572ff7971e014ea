#include "engine/guard/guard_gate.hpp"

#include <algorithm>
#include <random>

#include <catch2/catch.hpp>

#include "engine/guard/guard_question.hpp"
#include "engine/types/elements.hpp"

namespace troupe::engine {
namespace {

std::string text_of(const std::vector<choice_delta>& deltas) {
  std::string text;
  for (const choice_delta& delta : deltas) {
    text += delta.text;
  }
  return text;
}

std::string repeated(std::string_view piece, std::size_t count) {
  std::string text;
  while (count-- > 0) {
    text += piece;
  }
  return text;
}

std::vector<output_window> windows_of(guard_gate& gate) {
  std::vector<output_window> windows;
  while (auto window = gate.take_window()) {
    windows.push_back(std::move(*window));
  }
  return windows;
}

/// Adds it in deltas of `step` bytes, and returns the windows.
std::vector<output_window> write(guard_gate& gate, const std::string& text, std::size_t step) {
  for (std::size_t place = 0; place < text.size(); place += step) {
    gate.add({.opens = place == 0, .text = text.substr(place, step)});
  }
  gate.add({.end = choice_end::length});
  return windows_of(gate);
}

TEST_CASE("nothing leaves before the input has passed") {
  guard_gate gate({.choices = 2, .checks_input = true});
  gate.add({.opens = true, .text = "Hello"});
  CHECK(gate.take_deltas().empty());

  SECTION("then all does, as it came") {
    gate.judge({}, true);
    CHECK(gate.take_deltas() == std::vector<choice_delta>{{.opens = true, .text = "Hello"}});
    gate.add({.text = "!"});
    CHECK(text_of(gate.take_deltas()) == "!");
    CHECK(windows_of(gate).empty());
    CHECK_FALSE(gate.is_over());
  }
  SECTION("a block ends every choice, begun or not") {
    gate.judge({}, false);
    gate.add({.text = "!"});
    CHECK(
        gate.take_deltas() ==
        std::vector<choice_delta>{{.choice = 0, .opens = true, .end = choice_end::content_filter},
                                  {.choice = 1, .opens = true, .end = choice_end::content_filter}});
    CHECK(gate.is_over());
  }
}

TEST_CASE("windows depend on the text alone, and hold every phrase whole") {
  const std::string text = GENERATE(repeated("a few words ", 70), repeated("漢字", 150));
  guard_gate whole({.checks_output = true});
  guard_gate in_pieces({.checks_output = true});
  const std::vector<output_window> windows = write(whole, text, text.size());
  CHECK(std::ranges::equal(windows, write(in_pieces, text, 3), {}, &output_window::text,
                           &output_window::text));
  REQUIRE(windows.size() > 3);
  CHECK(windows.back().id.end == text.size());
  for (std::size_t index = 0; index < windows.size(); ++index) {
    const std::size_t start = index < 2 ? 0 : windows[index - 2].id.end;
    CHECK(windows[index].text == text.substr(start, windows[index].id.end - start));
    CHECK((static_cast<unsigned char>(windows[index].text.front()) & 0xC0U) != 0x80U);
  }
}

TEST_CASE("in whatever order verdicts come, a client gets just what is before the first block") {
  const std::string text = repeated("word ", 200);
  std::mt19937 random(GENERATE(range(0U, 20U)));
  guard_gate gate({.checks_output = true});
  std::vector<output_window> windows = write(gate, text, 1);
  const std::size_t blocked = random() % (windows.size() + 1);
  const std::size_t passed = blocked == 0 ? 0 : windows[blocked - 1].id.end;
  const bool is_whole = blocked == windows.size();
  const std::size_t blocked_end = is_whole ? 0 : windows[blocked].id.end;
  CHECK(gate.take_deltas().empty());

  std::ranges::shuffle(windows, random);
  for (const output_window& window : windows) {
    gate.judge(window.id, window.id.end != blocked_end);
  }
  const std::vector<choice_delta> deltas = gate.take_deltas();
  CHECK(text_of(deltas) == text.substr(0, passed));
  CHECK(deltas.back().end == (is_whole ? choice_end::length : choice_end::content_filter));
  CHECK(std::ranges::count(deltas, true, &choice_delta::opens) == 1);
  CHECK(gate.is_over());
}

TEST_CASE("reasoning and calls are checked too, and a block leaves other choices alone") {
  guard_gate gate({.choices = 2, .checks_output = true});
  gate.add({.reasoning = "Hmm.", .calls = {{0, "run", "{}"}}, .end = choice_end::tool_calls});
  gate.add({.choice = 1, .text = "Fine", .end = choice_end::end_token});
  const std::vector<output_window> windows = windows_of(gate);
  CHECK(windows.at(0).text == "Hmm. run {}");
  gate.judge(windows.at(0).id, false);
  CHECK_FALSE(gate.is_over());
  gate.judge(windows.at(1).id, true);
  CHECK(gate.take_deltas() ==
        std::vector<choice_delta>{{.opens = true, .end = choice_end::content_filter},
                                  {.choice = 1, .text = "Fine", .end = choice_end::end_token}});
}

template <class Number>
tensor column(const std::string& name, element_type type, const std::vector<Number>& values) {
  tensor result{.name = name, .type = type, .shape = {values.size()}};
  for (const Number value : values) {
    append_number(result, value);
  }
  return result;
}

TEST_CASE("a model of one text column is asked in windows, and may answer in several forms") {
  const signature model{
      .inputs = data_spec{data_layout::columns, {{.name = "comment", .type = element_type::text}}}};
  const std::vector<std::string> texts{repeated("é", 300)};
  guard_question question(model, "1", texts);
  const tensor rows = question.take_rows().inputs.at(0);
  CHECK(rows.name == "comment");
  CHECK(rows.strings == std::vector{repeated("é", 240), repeated("é", 120)});

  const tensor scores = column<float>("score", element_type::float32, {0.5, 0.25});
  const tensor labels{
      .name = "label", .type = element_type::text, .shape = {2}, .strings = {"0", "1"}};
  CHECK(question.score_in({.outputs = {column<double>("1", element_type::float64, {0.1, 0.7})}}) ==
        0.7);
  CHECK(question.score_in({.outputs = {labels, scores}}) == 0.25);
  CHECK(question.score_in({.outputs = {column<std::int64_t>("", element_type::int64, {0, 1})}}) ==
        1);
  CHECK(question.score_in({.outputs = {column<std::int64_t>("", element_type::int64, {0, 2})}}) ==
        0);
  CHECK_THROWS_AS(question.score_in({.outputs = {scores}}), guard_misfit);
  CHECK_THROWS_AS(question.score_in({}), guard_misfit);
  CHECK_THROWS_AS(guard_question(signature{}, "1", texts), guard_misfit);
}

} // namespace
} // namespace troupe::engine
