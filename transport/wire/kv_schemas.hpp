#pragma once

#include <tuple>

#include "engine/types/kv_letter.hpp"
#include "engine/types/kv_transfer.hpp"
#include "transport/wire/codec.hpp"

// How transfers look in a frame. A field that is not listed here does not travel.

namespace troupe::transport::wire {

template <>
struct schema<engine::transfer_purpose> {
  static constexpr auto last = engine::transfer_purpose::migration;
};

template <>
struct schema<engine::transfer_state> {
  static constexpr auto last = engine::transfer_state::cancelled;
};

template <>
struct schema<engine::kv_peer> {
  using type = engine::kv_peer;
  static constexpr std::tuple fields{
      field{"node", &type::node},
      field{"replica", &type::replica},
  };
};

template <>
struct schema<engine::kv_source> {
  using type = engine::kv_source;
  static constexpr std::tuple fields{
      field{"peer", &type::peer},
      field{"purpose", &type::purpose},
      field{"least_tokens", &type::least_tokens},
      field{"patience", &type::patience},
  };
};

template <>
struct schema<engine::fetch_result> {
  using type = engine::fetch_result;
  static constexpr std::tuple fields{
      field{"purpose", &type::purpose},
      field{"bytes", &type::bytes},
      field{"transport", &type::transport},
      field{"error", &type::error},
  };
};

template <>
struct schema<engine::transfer_site> {
  using type = engine::transfer_site;
  static constexpr std::tuple fields{
      field{"host", &type::host},
      field{"first_port", &type::first_port},
      field{"last_port", &type::last_port},
  };
};

template <>
struct schema<engine::transfer_view> {
  using type = engine::transfer_view;
  static constexpr std::tuple fields{
      field{"id", &type::id},
      field{"is_inbound", &type::is_inbound},
      field{"peer", &type::peer},
      field{"purpose", &type::purpose},
      field{"state", &type::state},
      field{"blocks", &type::blocks},
      field{"blocks_moved", &type::blocks_moved},
      field{"error", &type::error},
  };
};

template <>
struct schema<engine::kv_link_view> {
  using type = engine::kv_link_view;
  static constexpr std::tuple fields{
      field{"peer", &type::peer},
      field{"transport", &type::transport},
      field{"bytes_sent", &type::bytes_sent},
      field{"bytes_received", &type::bytes_received},
      field{"bytes_per_second", &type::bytes_per_second},
      field{"error", &type::error},
  };
};

template <>
struct schema<engine::kv_status> {
  using type = engine::kv_status;
  static constexpr std::tuple fields{
      field{"transfers", &type::transfers},
      field{"links", &type::links},
  };
};

template <>
struct schema<engine::transfer_token> {
  using type = engine::transfer_token;
  static constexpr std::tuple fields{
      field{"id", &type::id},
      field{"secret", &type::secret},
  };
};

template <>
struct schema<engine::kv_layout> {
  using type = engine::kv_layout;
  static constexpr std::tuple fields{
      field{"version", &type::version},         field{"weights_id", &type::weights_id},
      field{"numerics_id", &type::numerics_id}, field{"block_tokens", &type::block_tokens},
      field{"block_bytes", &type::block_bytes},
  };
};

template <>
struct schema<engine::kv_ask> {
  using type = engine::kv_ask;
  static constexpr std::tuple fields{
      field{"layout", &type::layout},
      field{"purpose", &type::purpose},
      field{"scope", &type::scope},
      field{"tokens", &type::tokens},
      field{"first_block", &type::first_block},
      field{"priority", &type::priority},
      field{"address", &type::address},
      field{"is_guaranteed", &type::is_guaranteed},
  };
};

template <>
struct schema<engine::kv_offer> {
  using type = engine::kv_offer;
  static constexpr std::tuple fields{
      field{"tokens", &type::tokens},
      field{"cached_tokens", &type::cached_tokens},
      field{"sealed_blocks", &type::sealed_blocks},
      field{"is_last", &type::is_last},
  };
};

template <>
struct schema<engine::kv_receipt> {
  using type = engine::kv_receipt;
  static constexpr std::tuple fields{
      field{"blocks", &type::blocks},
      field{"transport", &type::transport},
  };
};

template <>
struct schema<engine::kv_abort> {
  using type = engine::kv_abort;
  static constexpr std::tuple fields{
      field{"error", &type::error},
      field{"is_link_sound", &type::is_link_sound},
  };
};

template <>
struct schema<engine::rank_note> {
  using type = engine::rank_note;
  static constexpr std::tuple fields{
      field{"addresses", &type::addresses},       field{"answers", &type::answers},
      field{"is_leaving", &type::is_leaving},     field{"error", &type::error},
      field{"is_permanent", &type::is_permanent},
  };
};

template <>
struct schema<engine::kv_letter> {
  using type = engine::kv_letter;
  static constexpr std::tuple fields{
      field{"token", &type::token},     field{"ask", &type::ask},     field{"offer", &type::offer},
      field{"receipt", &type::receipt}, field{"abort", &type::abort}, field{"note", &type::note},
  };
};

template <>
struct schema<engine::addressed_letter> {
  using type = engine::addressed_letter;
  static constexpr std::tuple fields{
      field{"peer", &type::peer},
      field{"letter", &type::letter},
  };
};

} // namespace troupe::transport::wire
