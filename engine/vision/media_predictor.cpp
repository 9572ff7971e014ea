#include "engine/vision/media_predictor.hpp"

#include <utility>

#include "engine/cpu/vision_tower.hpp"
#include "engine/media/image_file.hpp"
#include "engine/vision/crop_recipe.hpp"
#include "engine/vision/image_classifier.hpp"
#include "engine/vision/media_job.hpp"
#include "engine/vision/tile_recipe.hpp"

namespace troupe::engine {
namespace {

using namespace std::string_view_literals;

/// For probes: a GIF's header, two colours, and a frame of one pixel.
constexpr std::string_view one_pixel_gif =
    "GIF89a\1\0\1\0\x80\0\0"
    "\0\0\0\xFF\xFF\xFF"
    ",\0\0\0\0\1\0\1\0\0\2\2\x44\1\0;"sv;

/// It has no example, since one that small would make every real image look a thousand times
/// dearer.
class crop_predictor final : public predictor {
public:
  explicit crop_predictor(const replica_spec& spec) : recipe_(spec.source.folder) {}

  [[nodiscard]] const predictor_facts& facts() const override { return facts_; }

  prediction predict(const prediction_request& job) override {
    prediction answer;
    answer.outputs.push_back(recipe_.apply(order_in(job).file));
    return answer;
  }

  void ping() override { static_cast<void>(recipe_.apply(one_pixel_gif)); }

private:
  crop_recipe recipe_;
  predictor_facts facts_;
};

class tile_predictor final : public predictor {
public:
  explicit tile_predictor(const replica_spec& spec)
      : recipe_(spec.source.folder),
        tower_(spec.source.folder, spec.grant.threads),
        facts_{.weights_id = tower_.weights_id(),
               .weight_bytes = tower_.weight_bytes(),
               .example = media_job(picture_kind::glance, std::string(one_pixel_gif),
                                    recipe_.likely_tokens(picture_kind::glance))} {}

  [[nodiscard]] const predictor_facts& facts() const override { return facts_; }

  prediction predict(const prediction_request& job) override {
    const auto [kind, file] = order_in(job);
    tiled_picture picture = recipe_.apply(kind, file);
    std::string rows;
    for (const rgb_image& tile : picture.tiles) {
      tower_.encode(tile, recipe_.scale(), rows);
    }
    return answer_with(std::move(picture.wording), std::move(rows), tower_.row_width());
  }

  void ping() override { static_cast<void>(image_file(one_pixel_gif).decode({1, 1})); }

private:
  tile_recipe recipe_;
  cpu::vision_tower tower_;
  predictor_facts facts_;
};

} // namespace

std::unique_ptr<predictor> load_media_predictor(const replica_spec& spec) {
  load_image_library();
  if (names_image_classifier(spec.source.folder)) {
    return std::make_unique<crop_predictor>(spec);
  }
  return std::make_unique<tile_predictor>(spec);
}

} // namespace troupe::engine
