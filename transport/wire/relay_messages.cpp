#include "transport/wire/relay_messages.hpp"

#include "transport/wire/cluster_schemas.hpp"

namespace troupe::transport::wire {

template <>
struct schema<cluster::loss_kind> {
  static constexpr auto last = cluster::loss_kind::node;
};

template <>
struct schema<cluster::attempt_id> {
  using type = cluster::attempt_id;
  static constexpr std::tuple fields{
      field{"request", &type::request},
      field{"number", &type::number},
  };
};

template <>
struct schema<cluster::attempt_update> {
  using type = cluster::attempt_update;
  static constexpr std::tuple fields{
      field{"attempt", &type::attempt},
      field{"sequence", &type::sequence},
      field{"update", &type::update},
  };
};

template <>
struct schema<cluster::attempt_loss> {
  using type = cluster::attempt_loss;
  static constexpr std::tuple fields{
      field{"attempts", &type::attempts},
      field{"kind", &type::kind},
      field{"detail", &type::detail},
  };
};

template <>
struct schema<cluster::quarantined_input> {
  using type = cluster::quarantined_input;
  static constexpr std::tuple fields{
      field{"input", &type::input},
      field{"seconds_left", &type::seconds_left},
  };
};

template <>
struct schema<cluster::session_stamp> {
  using type = cluster::session_stamp;
  static constexpr std::tuple fields{
      field{"session", &type::session},
      field{"serial", &type::serial},
      field{"is_last", &type::is_last},
  };
};

template <>
struct schema<cluster::relayed_work> {
  using type = cluster::relayed_work;
  static constexpr std::tuple fields{
      field{"attempt", &type::attempt}, field{"replica", &type::replica},
      field{"model", &type::model},     field{"sequences", &type::sequences},
      field{"alone", &type::alone},
  };
};

template <>
struct schema<cluster::relayed_cancel> {
  using type = cluster::relayed_cancel;
  static constexpr std::tuple fields{
      field{"attempt", &type::attempt},
      field{"sequence", &type::sequence},
  };
};

template <>
struct schema<cluster::relayed_placement> {
  using type = cluster::relayed_placement;
  static constexpr std::tuple fields{
      field{"attempt", &type::attempt},
      field{"replica", &type::replica},
      field{"numerics_id", &type::numerics_id},
  };
};

template <>
struct schema<cluster::host_report> {
  using type = cluster::host_report;
  static constexpr std::tuple fields{
      field{"placed", &type::placed},
      field{"updates", &type::updates},
      field{"finished", &type::finished},
      field{"losses", &type::losses},
  };
};

template <>
struct schema<cluster::origin_frame> {
  using type = cluster::origin_frame;
  static constexpr std::string_view kind = "origin_frame";
  static constexpr std::tuple fields{
      field{"stamp", &type::stamp},
      field{"work", &type::work},
      field{"cancel", &type::cancel},
  };
};

template <>
struct schema<cluster::host_frame> {
  using type = cluster::host_frame;
  static constexpr std::string_view kind = "host_frame";
  static constexpr std::tuple fields{
      field{"stamp", &type::stamp},
      field{"report", &type::report},
      field{"frames_read", &type::frames_read},
  };
};

template <>
struct schema<cluster::quarantine_list> {
  using type = cluster::quarantine_list;
  static constexpr std::string_view kind = "quarantine_list";
  static constexpr std::tuple fields{
      field{"inputs", &type::inputs},
  };
};

namespace {

/// Null if it carries no work.
std::vector<engine::sequence_request>* sequences_in(cluster::relay_message& message) {
  auto* from_origin = std::get_if<cluster::origin_frame>(&message);
  return from_origin != nullptr && from_origin->work ? &from_origin->work->sequences : nullptr;
}

} // namespace

// No prompt is empty, so an empty one stands for the one before it.
frame encode_relay(cluster::relay_message message) {
  if (auto* sequences = sequences_in(message)) {
    for (std::size_t count = sequences->size(); count > 1; --count) {
      if ((*sequences)[count - 1].prompt == (*sequences)[count - 2].prompt) {
        (*sequences)[count - 1].prompt.clear();
      }
    }
  }
  return frame_writer::encode(message);
}

std::optional<cluster::relay_message> decode_relay(const frame& bytes) {
  auto message = frame_reader::decode<cluster::relay_message>(bytes);
  if (auto* sequences = message ? sequences_in(*message) : nullptr) {
    if (sequences->empty()) {
      throw wire_error("a frame holds work without sequences");
    }
    // Far more than a request has. Each may be given a copy of a prompt.
    constexpr std::size_t most_sequences = 1024;
    if (sequences->size() > most_sequences) {
      throw wire_error(fmt::format("a frame holds {} sequences, and the limit is {}",
                                   sequences->size(), most_sequences));
    }
    for (std::size_t index = 1; index < sequences->size(); ++index) {
      if ((*sequences)[index].prompt.empty()) {
        (*sequences)[index].prompt = (*sequences)[index - 1].prompt;
      }
    }
  }
  return message;
}

} // namespace troupe::transport::wire
