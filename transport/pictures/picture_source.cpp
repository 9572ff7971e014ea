#include "transport/pictures/picture_source.hpp"

#include <utility>

#include "config/values.hpp"
#include "engine/types/image_format.hpp"
#include "engine/types/prediction.hpp"
#include "transport/http/message.hpp"
#include "transport/tensors/base64.hpp"

namespace troupe::transport {
namespace {

bool has_scheme(std::string_view source, std::string_view scheme) {
  return config::lower_case(source.substr(0, scheme.size())) == scheme;
}

} // namespace

bool is_web_address(std::string_view source) {
  return has_scheme(source, "http://") || has_scheme(source, "https://");
}

std::string file_in_source(std::string source) {
  if (engine::format_of_image(source)) {
    return source;
  }
  std::size_t first = 0;
  if (has_scheme(source, "data:")) {
    // The type of a recording may hold commas, as in `video/webm;codecs=vp8,opus`.
    constexpr std::string_view mark = ";base64,";
    constexpr std::size_t longest_type = 256;
    const std::size_t place = config::lower_case(source.substr(0, longest_type)).find(mark);
    if (place == std::string::npos) {
      throw engine::prediction_error(
          "its data URL is not in base64; write it as data:image/png;base64,...");
    }
    first = place + mark.size();
    if (source.find('%', first) != std::string::npos) {
      source = http::percent_decoded(std::string_view(source).substr(std::exchange(first, 0)));
    }
  }
  if (!tensors::decode_base64(source, first) || source.empty()) {
    throw engine::prediction_error(
        "it is neither a URL of HTTP nor base64 of a file; send it as data:image/png;base64,...");
  }
  return source;
}

} // namespace troupe::transport
