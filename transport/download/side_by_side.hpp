#pragma once

#include <cstddef>
#include <functional>

#include "transport/download/progress.hpp"

namespace troupe::transport {

inline constexpr std::size_t files_at_once = 4;

/// Fetches the file of that index, and tells the listener how it goes.
using file_task = std::function<void(std::size_t index, const progress_listener&)>;

/// Runs the task for each index below `count`, in that order and `width` at a time. `on_progress`
/// follows the earliest that runs, and hears of the others' retries and ends. The first failure
/// stops them all, and is thrown from here.
void run_side_by_side(std::size_t count, std::size_t width, const file_task& task,
                      const progress_listener& on_progress);

} // namespace troupe::transport
