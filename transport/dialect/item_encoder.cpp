#include "transport/dialect/item_encoder.hpp"

namespace troupe::transport {

std::string item_encoder::add(const engine::choice_delta& delta) {
  using enum reply_item::kind;
  std::string events = delta.opens && is_streamed_ ? on_begin() : "";
  auto next = delta.calls.begin();
  if (next != delta.calls.end() && next->name.empty()) {
    events += extend(call, next++->arguments);
  }
  events += extend(reasoning, delta.reasoning);
  events += extend(text, delta.text);
  for (; next != delta.calls.end(); ++next) {
    events +=
        open({.is = call, .call_id = call_id(identity_, 0, next->index), .call_name = next->name});
    events += extend(call, next->arguments);
  }
  if (delta.end) {
    end_ = delta.end;
    stop_string_ = delta.stop_string;
    events += close_last();
  }
  return events;
}

std::string item_encoder::open(reply_item item) {
  const std::string events = close_last();
  item.index = items_.size();
  items_.push_back(std::move(item));
  return is_streamed_ ? events + on_open(items_.back()) : "";
}

std::string item_encoder::extend(reply_item::kind kind, std::string_view piece) {
  if (piece.empty()) {
    return {};
  }
  const std::string events = items_.empty() || items_.back().is != kind ? open({.is = kind}) : "";
  items_.back().text += piece;
  return is_streamed_ ? events + on_more(items_.back(), piece) : "";
}

std::string item_encoder::close_last() {
  return is_streamed_ && !items_.empty() ? on_close(items_.back()) : "";
}

} // namespace troupe::transport
