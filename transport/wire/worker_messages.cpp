#include "transport/wire/worker_messages.hpp"

#include "transport/wire/codec.hpp"
#include "transport/wire/engine_schemas.hpp"

namespace troupe::transport::wire {

template <>
struct schema<engine::step_size> {
  using type = engine::step_size;
  static constexpr std::tuple fields{
      field{"tokens", &type::tokens},
      field{"context", &type::context},
      field{"attended", &type::attended},
      field{"readouts", &type::readouts},
  };
};

template <>
struct schema<engine::step_timing> {
  using type = engine::step_timing;
  static constexpr std::tuple fields{
      field{"size", &type::size},
      field{"microseconds", &type::microseconds},
      field{"waiting_microseconds", &type::waiting_microseconds},
  };
};

template <>
struct schema<engine::engine_pulse> {
  using type = engine::engine_pulse;
  static constexpr std::tuple fields{
      field{"is_idle", &type::is_idle},
      field{"step", &type::step},
      field{"prompt_tokens_per_step", &type::prompt_tokens_per_step},
      field{"is_held_up", &type::is_held_up},
      field{"patience_seconds", &type::patience_seconds},
  };
};

template <>
struct schema<numbered_sequence> {
  using type = numbered_sequence;
  static constexpr std::tuple fields{
      field{"id", &type::id},
      field{"request", &type::request},
  };
};

template <>
struct schema<load_model> {
  using type = load_model;
  static constexpr std::string_view kind = "load_model";
  static constexpr std::tuple fields{
      field{"spec", &type::spec},
  };
};

template <>
struct schema<submit_sequences> {
  using type = submit_sequences;
  static constexpr std::string_view kind = "submit_sequences";
  static constexpr std::tuple fields{
      field{"sequences", &type::sequences},
  };
};

template <>
struct schema<cancel_sequences> {
  using type = cancel_sequences;
  static constexpr std::string_view kind = "cancel_sequences";
  static constexpr std::tuple fields{
      field{"ids", &type::ids},
  };
};

template <>
struct schema<submit_probe> {
  using type = submit_probe;
  static constexpr std::string_view kind = "submit_probe";
  static constexpr std::tuple fields{
      field{"id", &type::id},
  };
};

template <>
struct schema<take_pulse> {
  static constexpr std::string_view kind = "take_pulse";
  static constexpr std::tuple<> fields{};
};

template <>
struct schema<deliver_letter> {
  using type = deliver_letter;
  static constexpr std::string_view kind = "deliver_letter";
  static constexpr std::tuple fields{
      field{"mail", &type::mail},
  };
};

template <>
struct schema<lose_peer> {
  using type = lose_peer;
  static constexpr std::string_view kind = "lose_peer";
  static constexpr std::tuple fields{
      field{"peer", &type::peer},
  };
};

template <>
struct schema<take_leave> {
  static constexpr std::string_view kind = "take_leave";
  static constexpr std::tuple<> fields{};
};

template <>
struct schema<hello> {
  static constexpr std::string_view kind = "hello";
  static constexpr std::tuple<> fields{};
};

template <>
struct schema<model_loaded> {
  using type = model_loaded;
  static constexpr std::string_view kind = "model_loaded";
  static constexpr std::tuple fields{
      field{"facts", &type::facts},
  };
};

template <>
struct schema<load_failed> {
  using type = load_failed;
  static constexpr std::string_view kind = "load_failed";
  static constexpr std::tuple fields{
      field{"error", &type::error},
      field{"is_permanent", &type::is_permanent},
      field{"is_device_fault", &type::is_device_fault},
  };
};

template <>
struct schema<engine::engine_failure> {
  using type = engine::engine_failure;
  static constexpr std::tuple fields{
      field{"error", &type::error},
      field{"is_device_fault", &type::is_device_fault},
  };
};

template <>
struct schema<step_report> {
  using type = step_report;
  static constexpr std::string_view kind = "step_report";
  static constexpr std::tuple fields{
      field{"updates", &type::updates},
      field{"load", &type::load},
      field{"step", &type::step},
      field{"was_held_up", &type::was_held_up},
      field{"letters", &type::letters},
      field{"kv", &type::kv},
      field{"excused", &type::excused},
      field{"costs", &type::costs},
      field{"was_interrupted", &type::was_interrupted},
      field{"notice", &type::notice},
      field{"failure", &type::failure},
  };
};

template <>
struct schema<pulse_report> {
  using type = pulse_report;
  static constexpr std::string_view kind = "pulse_report";
  static constexpr std::tuple fields{
      field{"pulse", &type::pulse},
  };
};

template <>
struct schema<receipt> {
  using type = receipt;
  static constexpr std::string_view kind = "receipt";
  static constexpr std::tuple fields{
      field{"bytes_read", &type::bytes_read},
  };
};

template <>
struct schema<leaving> {
  static constexpr std::string_view kind = "leaving";
  static constexpr std::tuple<> fields{};
};

frame encode(const to_worker& message) {
  return frame_writer::encode(message);
}

frame encode(const from_worker& message) {
  return frame_writer::encode(message);
}

std::optional<to_worker> decode_to_worker(const frame& bytes) {
  return frame_reader::decode<to_worker>(bytes);
}

std::optional<from_worker> decode_from_worker(const frame& bytes) {
  return frame_reader::decode<from_worker>(bytes);
}

} // namespace troupe::transport::wire
