#include "engine/text/tokenizer/normalizer.hpp"

#include <array>
#include <utility>

#include "engine/text/tokenizer/pattern.hpp"
#include "engine/text/unicode.hpp"

namespace troupe::engine {
namespace {

constexpr std::array<std::pair<std::string_view, unicode::normal_form>, 4> normal_forms{{
    {"NFC", unicode::normal_form::nfc},
    {"NFD", unicode::normal_form::nfd},
    {"NFKC", unicode::normal_form::nfkc},
    {"NFKD", unicode::normal_form::nfkd},
}};

std::string replace(std::string_view text, const pattern& unwanted, std::string_view with) {
  std::string result;
  std::size_t done = 0;
  while (const auto found = unwanted.find(text, done)) {
    result.append(text.substr(done, found->begin - done)).append(with);
    done = found->end;
  }
  result.append(text.substr(done));
  return result;
}

} // namespace

normalizer::normalizer(std::optional<json_node> description) {
  if (description) {
    add(*description);
  }
}

std::string_view normalizer::apply(std::string_view text, std::string& storage) const {
  for (const auto& step : steps_) {
    storage = step(text);
    text = storage;
  }
  return text;
}

void normalizer::add(json_node description) {
  const std::string_view type = description.type();
  for (const auto& named : normal_forms) {
    if (type == named.first) {
      steps_.emplace_back(
          [form = named.second](std::string_view text) { return unicode::normalize(text, form); });
      return;
    }
  }
  if (type == "Sequence") {
    description.at("normalizers").each_item([this](json_node step) { add(step); });
  } else if (type == "Prepend") {
    steps_.emplace_back(
        [prefix = std::string(description.at("prepend").text())](std::string_view text) {
          return text.empty() ? std::string() : prefix + std::string(text);
        });
  } else if (type == "Replace") {
    steps_.emplace_back([unwanted = pattern::read(description.at("pattern")),
                         with = std::string(description.at("content").text())](
                            std::string_view text) { return replace(text, unwanted, with); });
  } else {
    json_node::refuse("normalizer", type, "NFC, NFD, NFKC, NFKD, Prepend, Replace, Sequence");
  }
}

} // namespace troupe::engine
