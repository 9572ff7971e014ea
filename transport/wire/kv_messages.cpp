#include "transport/wire/kv_messages.hpp"

#include <utility>
#include <variant>

#include "transport/wire/kv_schemas.hpp"

namespace troupe::transport::wire {

template <>
struct schema<kv_parcel> {
  using type = kv_parcel;
  static constexpr std::string_view kind = "kv_parcel";
  static constexpr std::tuple fields{
      field{"from", &type::from},
      field{"to", &type::to},
      field{"letter", &type::letter},
  };
};

frame encode_kv(kv_parcel parcel) {
  return frame_writer::encode(std::variant<kv_parcel>(std::move(parcel)));
}

std::optional<kv_parcel> decode_kv(const frame& bytes) {
  auto message = frame_reader::decode<std::variant<kv_parcel>>(bytes);
  return message ? std::optional(std::get<kv_parcel>(std::move(*message))) : std::nullopt;
}

} // namespace troupe::transport::wire
