#include "transport/wire/model_messages.hpp"

#include "transport/wire/codec.hpp"

namespace troupe::transport::wire {

template <>
struct schema<piece_request> {
  using type = piece_request;
  static constexpr std::string_view kind = "piece_request";
  static constexpr std::tuple fields{
      field{"ticket", &type::ticket}, field{"version", &type::version},
      field{"sha256", &type::sha256}, field{"offset", &type::offset},
      field{"length", &type::length},
  };
};

template <>
struct schema<model_piece> {
  using type = model_piece;
  static constexpr std::string_view kind = "model_piece";
  static constexpr std::tuple fields{
      field{"ticket", &type::ticket},       field{"offset", &type::offset},
      field{"file_size", &type::file_size}, field{"bytes", &type::bytes},
      field{"refusal", &type::refusal},
  };
};

frame encode_model_message(const model_message& message) {
  return frame_writer::encode(message);
}

std::optional<model_message> decode_model_message(const frame& bytes) {
  return frame_reader::decode<model_message>(bytes);
}

} // namespace troupe::transport::wire
