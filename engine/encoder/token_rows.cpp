#include "engine/encoder/token_rows.hpp"

#include <algorithm>
#include <cstring>
#include <string>
#include <string_view>

namespace troupe::engine {
namespace {

constexpr std::string_view rows_name = "tokens";

/// A token's id, with its type in the top byte.
using packed_token = std::uint32_t;
constexpr unsigned id_bits = 24;

bool holds_token_rows(const prediction_request& request) {
  if (request.inputs.size() != 1) {
    return false;
  }
  const tensor& rows = request.inputs.front();
  return rows.name == rows_name && rows.type == element_type::bytes && !rows.strings.empty() &&
         std::ranges::all_of(rows.strings, [](const std::string& row) {
           return !row.empty() && row.size() % sizeof(packed_token) == 0;
         });
}

} // namespace

void add_token_row(prediction_request& request, const typed_tokens& row) {
  if (request.inputs.empty()) {
    request.inputs.push_back(
        {.name = std::string(rows_name), .type = element_type::bytes, .shape = {0}});
  }
  tensor& rows = request.inputs.front();
  std::string& bytes = rows.strings.emplace_back(row.ids.size() * sizeof(packed_token), '\0');
  for (std::size_t place = 0; place < row.ids.size(); ++place) {
    const packed_token token =
        static_cast<packed_token>(row.ids[place]) | (packed_token{row.types[place]} << id_bits);
    std::memcpy(&bytes[place * sizeof token], &token, sizeof token);
  }
  ++rows.shape.front();
  request.row_tokens.push_back(static_cast<std::uint32_t>(row.ids.size()));
}

std::vector<typed_tokens> read_token_rows(const prediction_request& request) {
  if (!holds_token_rows(request)) {
    throw prediction_error("this model takes one or more rows of text");
  }
  std::vector<typed_tokens> rows;
  for (const std::string& bytes : request.inputs.front().strings) {
    typed_tokens& row = rows.emplace_back();
    for (std::size_t offset = 0; offset < bytes.size(); offset += sizeof(packed_token)) {
      packed_token token = 0;
      std::memcpy(&token, &bytes[offset], sizeof token);
      row.ids.push_back(static_cast<token_id>(token % (1U << id_bits)));
      row.types.push_back(static_cast<std::uint8_t>(token >> id_bits));
    }
  }
  return rows;
}

} // namespace troupe::engine
