#include "engine/text/chat_template.hpp"
#include "engine/text/text_error.hpp"
#include "test/fuzz/targets/target.hpp"

namespace troupe::fuzz {
namespace {

bool feed_jinja(std::string_view bytes) {
  static const engine::chat_input chat{
      .messages = R"([{"role": "system", "content": "s"}, {"role": "user", "content": "Grüße"},
        {"role": "assistant", "content": "", "tool_calls": [{"id": "123456789", "function":
          {"name": "f", "arguments": {"x": [1, 2.5, null]}}}]}])",
      .tools = R"([{"type": "function", "function": {"name": "f", "parameters": {}}}])"};
  return allowing<engine::text_error>([&] {
    static_cast<void>(
        engine::chat_template(bytes, {{"bos_token", "<s>"}, {"eos_token", "</s>"}}).render(chat));
  });
}

std::vector<std::string> jinja_seeds() {
  std::vector<std::string> seeds{
      "{{ 7 // 2 ** 3 % -5 * 1.5 }}{{ 'abc'[::-1][1:] * 2 ~ [1, (2,), {'a': none}] | "
      "tojson(indent=2) }}",
      "{% macro m(a, b=1) %}{{ '%s %5.2f' % (a, b) }}{% endmacro %}{{ m('{0}'.format(1)) | upper "
      "}}",
      "{% set n = namespace(k=0) %}{% for i in range(1, 9, 2) if i is odd %}{% set n.k = n.k + "
      "loop.index %}{% else %}-{% endfor %}{{ n.k | string | indent(2) | replace('1', 'x') }}",
      "{{ messages | selectattr('role', 'eq', 'user') | map(attribute='content') | list | sort | "
      "join(', ') | trim }}{{ 'a b'.split(' ', 1) }}{{ '1.5' | float | round(1) | int }}"
      "{{ strftime_now('%d %b') }}{% raw %}{{{% endraw %}{# c #}"};
  for (const auto* name : {"headers", "thoughts", "turns"}) {
    seeds.push_back(contents_of(std::string(TROUPE_SOURCE_DIR "/test/engine/text/templates/") +
                                name + ".jinja"));
  }
  return seeds;
}

} // namespace

constinit const target jinja{"jinja", feed_jinja, jinja_seeds};

} // namespace troupe::fuzz
