#include "transport/tensors/base64.hpp"

#include <openssl/evp.h>

namespace troupe::transport::tensors {

void append_base64(std::string& out, std::string_view bytes) {
  const std::size_t start = out.size();
  out.resize(start + (bytes.size() + 2) / 3 * 4);
  // It ends with a zero byte, which lands on the string's own.
  EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out.data() + start),
                  reinterpret_cast<const unsigned char*>(bytes.data()),
                  static_cast<int>(bytes.size()));
}

std::optional<std::string> from_base64(std::string_view text) {
  std::string digits(text);
  std::erase_if(digits,
                [](char letter) { return letter == ' ' || letter == '\r' || letter == '\n'; });
  digits.erase(digits.find_last_not_of('=') + 1);
  // OpenSSL would read an `=` as zero, and drop a `-` or a tab at either end.
  if (digits.size() % 4 == 1 || digits.find_first_of("=-\t") != std::string::npos) {
    return std::nullopt;
  }
  const std::size_t size = digits.size() * 3 / 4;
  digits.resize((digits.size() + 3) / 4 * 4, 'A');
  std::string bytes(digits.size() / 4 * 3, '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(digits.data()),
                      static_cast<int>(digits.size())) != std::ssize(bytes)) {
    return std::nullopt;
  }
  bytes.resize(size);
  return bytes;
}

} // namespace troupe::transport::tensors
