#include "engine/text/tokenizer/text_frames.hpp"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

namespace troupe::engine {
namespace {

using filling = text_frame::filling;

text_frame::slot special_slot(token_id token, std::uint8_t type = 0) {
  return {.holds = filling::special, .token = token, .type = type};
}

std::uint8_t read_type(json_node part) {
  const auto field = part.find("type_id");
  const token_id type = field ? field->token() : 0;
  if (type > std::numeric_limits<std::uint8_t>::max()) {
    json_node::refuse("type_id", std::to_string(type), "0 to 255");
  }
  return static_cast<std::uint8_t>(type);
}

text_frame read_template(json_node parts, json_node processor) {
  text_frame frame;
  parts.each_item([&](json_node part) {
    if (const auto special = part.find("SpecialToken")) {
      const json_node ids = processor.at("special_tokens").at(special->at("id").text()).at("ids");
      ids.each_item([&](json_node id) {
        if (constexpr std::size_t most = 1024; frame.slots.size() >= most) {
          json_node::refuse("TemplateProcessing length", std::to_string(most + 1), "up to 1024");
        }
        frame.slots.push_back(special_slot(id.token(), read_type(*special)));
      });
      return;
    }
    const json_node text = part.at("Sequence");
    const bool is_first = text.at("id").text() == "A";
    frame.slots.push_back(
        {.holds = is_first ? filling::first_text : filling::second_text, .type = read_type(text)});
  });
  return frame;
}

/// Puts the frame that earlier processors made in the place of the text of `outer`.
void wrap_single(text_frames& frames, text_frame outer) {
  const std::size_t texts = outer.slots.size() - outer.count(filling::special);
  if (texts != 1 || outer.count(filling::first_text) != 1) {
    json_node::refuse("TemplateProcessing text count", std::to_string(texts), "1");
  }
  const auto text = std::ranges::find(outer.slots, filling::first_text, &text_frame::slot::holds);
  for (text_frame::slot& inner : frames.single.slots) {
    inner.type = text->type;
  }
  outer.slots.insert(outer.slots.erase(text), frames.single.slots.begin(),
                     frames.single.slots.end());
  frames.single = std::move(outer);
}

void add_processor(json_node processor, text_frames& frames) {
  const std::string_view type = processor.type();
  if (type == "Sequence") {
    processor.at("processors").each_item([&](json_node each) { add_processor(each, frames); });
  } else if (type == "TemplateProcessing") {
    wrap_single(frames, read_template(processor.at("single"), processor));
    if (const auto pair = processor.find("pair")) {
      frames.pair = read_template(*pair, processor);
    }
  } else if (type == "BertProcessing" || type == "RobertaProcessing") {
    const auto start = special_slot(processor.at("cls").item(1).token());
    const auto end = special_slot(processor.at("sep").item(1).token());
    const text_frame::slot first{.holds = filling::first_text};
    wrap_single(frames, {{start, first, end}});
    if (type == "BertProcessing") {
      const text_frame::slot second{.holds = filling::second_text, .type = 1};
      frames.pair = {{start, first, end, second, special_slot(end.token, second.type)}};
    } else {
      frames.pair = {{start, first, end, end, {.holds = filling::second_text}, end}};
    }
  } else if (type != "ByteLevel") { // It changes only offsets.
    json_node::refuse("post_processor", type,
                      "BertProcessing, ByteLevel, RobertaProcessing, TemplateProcessing, Sequence");
  }
}

} // namespace

typed_tokens text_frame::around(std::span<const token_id> first,
                                std::span<const token_id> second) const {
  typed_tokens framed;
  framed.ids.reserve(first.size() + second.size() + slots.size());
  for (const slot& each : slots) {
    if (each.holds == filling::special) {
      framed.ids.push_back(each.token);
    } else {
      const auto text = each.holds == filling::first_text ? first : second;
      framed.ids.insert(framed.ids.end(), text.begin(), text.end());
    }
    framed.types.resize(framed.ids.size(), each.type);
  }
  return framed;
}

std::size_t text_frame::count(filling wanted) const {
  return static_cast<std::size_t>(std::ranges::count(slots, wanted, &slot::holds));
}

text_frames::text_frames(std::optional<json_node> description)
    : single{{{.holds = filling::first_text}}},
      pair{{{.holds = filling::first_text}, {.holds = filling::second_text, .type = 1}}} {
  if (description) {
    add_processor(*description, *this);
  }
}

} // namespace troupe::engine
