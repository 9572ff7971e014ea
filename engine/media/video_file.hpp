#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "engine/media/rgb_image.hpp"

namespace troupe::engine {

/// The picture track of a video file. Its calls throw `prediction_error`.
class video_file {
public:
  /// Checks its limits before it decodes a frame. `bytes` must outlive it.
  explicit video_file(std::string_view bytes);
  video_file(const video_file&) = delete;
  video_file& operator=(const video_file&) = delete;
  ~video_file();

  /// At least 1. They are counted, since what browsers record does not say how long it is.
  [[nodiscard]] std::size_t frames() const;
  [[nodiscard]] double seconds() const;
  [[nodiscard]] double seconds_before(std::size_t frame) const;
  /// The frame that shows at that share of the way from the first to the last. Screen recordings
  /// have frames only where something moves.
  [[nodiscard]] std::size_t frame_at(double share) const;

  /// Upright. No call may name an earlier frame than the last.
  rgb_image decode(std::size_t frame);

private:
  class reader;
  std::unique_ptr<reader> reader_;
};

} // namespace troupe::engine
