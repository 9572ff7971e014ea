#include <utility>
#include <variant>

#include "engine/types/invariant.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/kv/link_protocol.hpp"
#include "transport/kv/ucx_library.hpp"
#include "transport/wire/account_messages.hpp"
#include "transport/wire/admin_messages.hpp"
#include "transport/wire/kv_messages.hpp"
#include "transport/wire/membership_messages.hpp"
#include "transport/wire/model_messages.hpp"
#include "transport/wire/peer_messages.hpp"
#include "transport/wire/prediction_messages.hpp"
#include "transport/wire/relay_messages.hpp"
#include "transport/wire/shard_messages.hpp"
#include "transport/wire/stored_state.hpp"
#include "transport/wire/worker_messages.hpp"

namespace troupe::fuzz {
namespace {

namespace frames = transport::wire;

struct channel {
  void (*feed)(const frames::frame& bytes);
  std::vector<frames::frame> (*examples)();
};

template <class Message>
constexpr bool is_variant = false;

template <class... Kinds>
constexpr bool is_variant<std::variant<Kinds...>> = true;

/// Puts something into each empty list and absent field, at every depth. The codec says what fits,
/// and writes all the fields of a struct that it has read from an empty map.
frames::frame filled(frames::frame bytes, frames::frame (*rewrite)(const frames::frame&)) {
  constexpr char absent = '\xc0';
  constexpr char empty_list = '\x90';
  constexpr char list_of_one = '\x91';
  constexpr std::array map_text_or_number{'\x80', '\xa0', '\x01'};
  for (std::size_t place = 0; place < bytes.size(); ++place) {
    for (const char value : map_text_or_number) {
      if (bytes[place] != absent && bytes[place] != empty_list) {
        break;
      }
      frames::frame fuller = bytes;
      fuller[place] = value;
      if (bytes[place] == empty_list) {
        fuller.insert(fuller.begin() + static_cast<std::ptrdiff_t>(place), list_of_one);
      }
      if (allowing<frames::wire_error>([&] { fuller = rewrite(fuller); }) &&
          fuller.size() >= bytes.size()) {
        bytes = std::move(fuller);
      }
    }
  }
  return bytes;
}

template <auto Decode, auto Encode>
struct codec_of {
  using message = typename std::invoke_result_t<decltype(Decode), frames::frame>::value_type;

  /// What has been read can be written, and then reads the same.
  static void feed(const frames::frame& bytes) {
    if (const auto first = Decode(bytes)) {
      const frames::frame written = Encode(*first);
      const auto second = Decode(written);
      invariant(second && Encode(*second) == written, "a message survives being passed on");
    }
  }

  static frames::frame rewrite(const frames::frame& bytes) {
    const auto read = Decode(bytes);
    return read ? Encode(*read) : frames::frame{};
  }

  static std::vector<frames::frame> examples() {
    if constexpr (is_variant<message>) {
      return []<std::size_t... kind>(std::index_sequence<kind...>) {
        return std::vector{filled(Encode(message(std::in_place_index<kind>)), rewrite)...};
      }(std::make_index_sequence<std::variant_size_v<message>>{});
    } else {
      return {filled(Encode(message{}), rewrite)};
    }
  }

  static constexpr channel whole{feed, examples};
};

template <class Message>
frames::frame encode_as(const Message& message) {
  return frames::encode(message);
}

frames::frame as_frame(const std::string& bytes) {
  return {bytes.begin(), bytes.end()};
}

/// The admin frame carries either kind as bytes.
template <class Command>
std::optional<Command> decode_command_as(const frames::frame& bytes) {
  const auto command = frames::decode_command({bytes.begin(), bytes.end()});
  const Command* found = command ? std::get_if<Command>(&*command) : nullptr;
  return found == nullptr ? std::nullopt : std::optional(*found);
}

template <class Command>
frames::frame encode_command_as(const Command& command) {
  return as_frame(frames::encode_command(command));
}

template <class Command>
using command_codec = codec_of<decode_command_as<Command>, encode_command_as<Command>>;

std::optional<cluster::scaling_memory> decode_past_load(const frames::frame& bytes) {
  return frames::decode_scaling_memory(bytes);
}

constexpr channel channels[] = {
    codec_of<frames::decode_preamble, frames::encode_preamble>::whole,
    codec_of<frames::decode_packet, frames::encode_packet>::whole,
    codec_of<frames::decode_membership, frames::encode_membership>::whole,
    codec_of<frames::decode_relay, frames::encode_relay>::whole,
    codec_of<frames::decode_admin, frames::encode_admin>::whole,
    codec_of<frames::decode_events, frames::encode_events>::whole,
    codec_of<frames::decode_account, frames::encode_account>::whole,
    codec_of<frames::decode_shards, frames::encode_shards>::whole,
    codec_of<frames::decode_kv, frames::encode_kv>::whole,
    codec_of<frames::decode_model_message, frames::encode_model_message>::whole,
    codec_of<frames::decode_to_worker, encode_as<frames::to_worker>>::whole,
    codec_of<frames::decode_from_worker, encode_as<frames::from_worker>>::whole,
    command_codec<cluster::state_command>::whole,
    command_codec<cluster::node_command>::whole,
    codec_of<decode_past_load, frames::encode_scaling_memory>::whole,
    {[](const frames::frame& bytes) {
       transport::kv::decode_link_address({bytes.data(), bytes.size()});
     },
     [] {
       const transport::kv::link_address address{1, "here", "near", "far", "lane"};
       return std::vector<frames::frame>{as_frame(encode(address))};
     }},
    {[](const frames::frame& bytes) {
       frames::decode_prediction({bytes.data(), bytes.size()});
     },
     [] {
       const engine::tensor text{
           .name = "a", .type = engine::element_type::text, .shape = {2}, .strings = {"b", ""}};
       return std::vector<frames::frame>{
           as_frame(frames::encode(engine::prediction{.outputs = {text}}))};
     }},
    {[](const frames::frame& bytes) {
       frames::decode_state({bytes.data(), bytes.size()});
     },
     [] {
       cluster::desired_state state;
       state.nodes.resize(1);
       state.endpoints.resize(1);
       state.tenants.resize(1);
       return std::vector<frames::frame>{as_frame(frames::encode_state(state))};
     }},
};

bool feed_wire(std::string_view bytes) {
  const channel& chosen = channels[take_choice(bytes, std::size(channels))];
  return allowing<frames::wire_error, transport::kv::link_error>([&] {
    chosen.feed({bytes.begin(), bytes.end()});
  });
}

std::vector<std::string> wire_seeds() {
  std::vector<std::string> seeds;
  for (const channel& each : channels) {
    for (const frames::frame& example : each.examples()) {
      seeds.emplace_back(1, static_cast<char>(&each - channels))
          .append(example.data(), example.size());
    }
  }
  return seeds;
}

} // namespace

constinit const target wire{"wire", feed_wire, wire_seeds};

} // namespace troupe::fuzz
