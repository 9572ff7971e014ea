#include "engine/vision/image_classifier.hpp"

#include <algorithm>
#include <cstring>
#include <stdexcept>
#include <utility>

#include <fmt/core.h>

#include "engine/encoder/class_head.hpp"
#include "engine/model/files/mapped_file.hpp"
#include "engine/types/request_error.hpp"
#include "engine/types/rows.hpp"
#include "engine/vision/crop_recipe.hpp"

namespace troupe::engine {
namespace {

signature image_signature(element_type images, std::size_t labels) {
  return {
      .inputs = data_spec{data_layout::columns,
                          {{.name = "image", .type = images, .shape = shape_spec{std::nullopt}}}},
      .outputs = class_outputs(labels)};
}

} // namespace

bool names_image_classifier(const std::filesystem::path& folder) {
  const auto classifies = [](const std::string& name) {
    return name.ends_with("ForImageClassification");
  };
  return is_listed(folder / "config.json") &&
         std::ranges::any_of(settings(folder / "config.json").texts("architectures"), classifies);
}

bool is_image_classifier(const model_source& source) {
  const bool brings_graph =
      source.file && !source.file->lexically_relative(source.folder).native().starts_with("..");
  return source.runtime == config::runtime_kind::onnx && !brings_graph &&
         !is_listed(source.folder / "MLmodel") && names_image_classifier(source.folder);
}

image_classifier::image_classifier(const std::filesystem::path& folder) {
  const settings config(folder / "config.json");
  labels_ = read_class_labels(config);
  activation_ = usual_activation(config, labels_.size());
  most_images_ = max_prepared_bytes /
                 (crop_recipe(folder).size().pixels() * rgb_image::channels * sizeof(float));
  of_text_ = image_signature(element_type::text, labels_.size());
  of_bytes_ = image_signature(element_type::bytes, labels_.size());
}

std::vector<picture> image_classifier::pictures_in(prediction_request columns) const {
  const std::size_t count = columns.inputs.empty() ? 0 : columns.inputs.front().strings.size();
  if (count == 0 || count > most_images_) {
    throw request_error(request_fault::invalid, "image",
                        fmt::format("The request has {} images, and this model takes from 1 to {}.",
                                    count, most_images_));
  }
  std::vector<picture> pictures;
  for (std::string& source : columns.inputs.front().strings) {
    pictures.push_back(
        {.field = fmt::format("image[{}]", pictures.size()), .source = std::move(source)});
  }
  return pictures;
}

prediction_request image_classifier::input_of(std::span<const picture> pictures) {
  prediction_request input{.inputs = pictures.front().prepared->outputs};
  for (const picture& each : pictures.subspan(1)) {
    const prediction_request more{.inputs = each.prepared->outputs};
    if (!can_join(input, more)) {
      throw request_error(request_fault::unavailable, "",
                          "The model changed while its images were prepared; try again.");
    }
    append_rows(input, more);
  }
  return input;
}

prediction image_classifier::name_classes(const prediction& logits) const {
  const tensor* given = logits.outputs.size() == 1 ? logits.outputs.data() : nullptr;
  if (given == nullptr || given->type != element_type::float32 || given->shape.size() != 2 ||
      given->shape.back() != labels_.size()) {
    throw std::runtime_error("it is not one tensor of float32 with a logit for each label");
  }
  std::vector<float> values(given->numbers.size() / sizeof(float));
  std::memcpy(values.data(), given->numbers.data(), given->numbers.size());
  return name_best_classes(labels_, activation_, std::move(values));
}

} // namespace troupe::engine
