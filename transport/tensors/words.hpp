#pragma once

#include <optional>
#include <string_view>

// The words and blanks that people and their tools put in cells.

namespace troupe::transport::tensors {

std::string_view without_byte_order_mark(std::string_view text);

/// Without spaces, tabs and no-break spaces at its ends.
std::string_view trimmed(std::string_view text);

/// Whether it stands for a missing number: nothing, `NA`, `#N/A`, `NaN`, `null` and the like.
bool is_gap_mark(std::string_view text);

/// `true` or `false`, in any case.
std::optional<bool> truth_of(std::string_view text);

/// `inf` or `infinity`, in any case and with any sign.
std::optional<double> infinity_of(std::string_view text);

} // namespace troupe::transport::tensors
