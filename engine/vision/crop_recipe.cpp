#include "engine/vision/crop_recipe.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "engine/media/image_file.hpp"

namespace troupe::engine {
namespace {

constexpr std::uint32_t largest_input_edge = 1536;

/// What a processor's class assumes where its file is silent.
struct processor_kind {
  /// Without `ImageProcessor` or `FeatureExtractor`.
  std::string_view name;
  resample_filter filter;
  /// A `size` that is one number is that of the shorter edge, not of both.
  bool keeps_proportions;
  bool crops;
};

constexpr auto processor_kinds = std::to_array<processor_kind>({
    {"Bit", resample_filter::bicubic, true, true},
    {"CLIP", resample_filter::bicubic, true, true},
    {"ConvNext", resample_filter::bicubic, true, false},
    {"DeiT", resample_filter::bicubic, false, true},
    {"MobileNetV2", resample_filter::bilinear, true, true},
    {"Siglip", resample_filter::bicubic, false, false},
    {"ViT", resample_filter::bilinear, false, false},
});

const processor_kind& kind_of_processor(const settings& processor) {
  const char* key =
      processor.is_set("feature_extractor_type") && !processor.is_set("image_processor_type")
          ? "feature_extractor_type"
          : "image_processor_type";
  const std::string type = processor.text(key).value_or("");
  const std::string name =
      type.substr(0, std::min(type.find("ImageProcessor"), type.find("FeatureExtractor")));
  std::string known;
  for (const processor_kind& kind : processor_kinds) {
    if (kind.name == name) {
      return kind;
    }
    known += fmt::format("{}{}", known.empty() ? "" : ", ", kind.name);
  }
  processor.refuse(key, "the supported processors are those of " + known);
}

std::size_t read_edge(const settings& section, std::string_view key) {
  const std::optional<std::uint32_t> edge = section.whole(key, 1, largest_input_edge);
  if (!edge) {
    section.refuse(key, "it is needed");
  }
  return *edge;
}

/// One number stands for a square.
extent read_extent(const settings& processor, std::string_view key) {
  if (!processor.is_section(key)) {
    return {read_edge(processor, key), read_edge(processor, key)};
  }
  const settings sides = processor.section(key);
  return {read_edge(sides, "width"), read_edge(sides, "height")};
}

} // namespace

crop_recipe::crop_recipe(const std::filesystem::path& folder)
    : crop_recipe(open_image_processor(folder)) {}

crop_recipe::crop_recipe(const settings& processor) : scale_(processor) {
  const processor_kind& kind = kind_of_processor(processor);
  filter_ = read_filter(processor, kind.filter);
  if (!processor.flag("do_resize").value_or(true)) {
    processor.refuse("do_resize", "all images must come to one size");
  }
  if (!processor.is_section("size") && kind.keeps_proportions) {
    shortest_edge_ = read_edge(processor, "size");
  } else if (processor.is_section("size") && processor.section("size").is_set("shortest_edge")) {
    processor.section("size").refuse_if_set({"longest_edge"}, "that is not supported");
    shortest_edge_ = read_edge(processor.section("size"), "shortest_edge");
  } else {
    kept_ = stretched_ = read_extent(processor, "size");
  }

  if (kind.name == "ConvNext" && shortest_edge_) {
    constexpr std::size_t stretched_from = 384;
    const std::size_t edge = *shortest_edge_;
    kept_ = stretched_ = {edge, edge};
    const double share = processor.positive("crop_pct").value_or(0.875);
    if (share < 0.25 || share > 1) {
      processor.refuse("crop_pct", "it must be from 0.25 to 1");
    }
    shortest_edge_ = static_cast<std::size_t>(static_cast<double>(edge) / share);
    if (edge >= stretched_from) {
      shortest_edge_.reset();
    }
  } else if (processor.flag("do_center_crop").value_or(kind.crops)) {
    kept_ = read_extent(processor, "crop_size");
  } else if (shortest_edge_) {
    processor.refuse("do_center_crop", "all images must come to one size");
  }
  if (const extent least = resized({1, 1});
      kept_.width > least.width || kept_.height > least.height) {
    processor.refuse("crop_size", "it must lie within the resized image");
  }
}

extent crop_recipe::resized(extent original) const {
  if (!shortest_edge_) {
    return stretched_;
  }
  const std::size_t shorter = std::min(original.width, original.height);
  return {*shortest_edge_ * original.width / shorter, *shortest_edge_ * original.height / shorter};
}

tensor crop_recipe::apply(std::string_view file) const {
  const image_file image(file);
  const extent whole = resized(image.size());
  const region middle{(whole.width - kept_.width) / 2, (whole.height - kept_.height) / 2, kept_};
  std::vector<float> planes(kept_.pixels() * rgb_image::channels);
  scale_.write_planes(resample(image.decode(whole), whole, middle, filter_), {0, 0, kept_},
                      planes.data());
  return {.name = "pixel_values",
          .shape = {1, rgb_image::channels, kept_.height, kept_.width},
          .numbers = {reinterpret_cast<const char*>(planes.data()), planes.size() * sizeof(float)}};
}

} // namespace troupe::engine
