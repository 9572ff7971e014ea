#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "transport/dialect/completion_codec.hpp"

namespace troupe::transport {

/// A run of one kind of output.
struct reply_item {
  enum class kind : std::uint8_t { reasoning, text, call };

  kind is = kind::text;
  /// Among the reply's items.
  std::size_t index = 0;
  /// So far. Of a call, its arguments.
  std::string text;
  std::string call_id;
  std::string call_name;
};

/// For dialects whose reply has one choice, which is a list of items that each open, grow and
/// close. The hooks return events, and are called only for a stream.
class item_encoder : public completion_encoder {
public:
  std::string add(const engine::choice_delta& delta) final;

protected:
  item_encoder(reply_identity identity, bool is_streamed)
      : identity_(std::move(identity)), is_streamed_(is_streamed) {}

  virtual std::string on_begin() = 0;
  virtual std::string on_open(const reply_item& item) = 0;
  virtual std::string on_more(const reply_item& item, std::string_view piece) = 0;
  virtual std::string on_close(const reply_item& item) = 0;

  [[nodiscard]] const reply_identity& identity() const { return identity_; }
  [[nodiscard]] bool is_streamed() const { return is_streamed_; }
  [[nodiscard]] const std::vector<reply_item>& items() const { return items_; }
  [[nodiscard]] std::optional<engine::choice_end> end() const { return end_; }
  [[nodiscard]] const std::string& stop_string() const { return stop_string_; }

private:
  std::string open(reply_item item);
  std::string extend(reply_item::kind kind, std::string_view piece);
  std::string close_last();

  reply_identity identity_;
  bool is_streamed_;
  std::vector<reply_item> items_;
  std::optional<engine::choice_end> end_;
  std::string stop_string_;
};

} // namespace troupe::transport
