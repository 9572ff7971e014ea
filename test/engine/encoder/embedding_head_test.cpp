#include "engine/encoder/embedding_head.hpp"

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include <catch2/catch.hpp>

#include "test/support/models.hpp"

namespace troupe::test {
namespace {

using engine::embedding_head;
using engine::pooling;
using floats = std::vector<float>;

/// Of four tokens of width 2.
floats embed_states(const engine::embedding_recipe& recipe) {
  return embedding_head(recipe).embed(floats{1, -8, 3, -2, 6, -4, 2, -2}, 2);
}

TEST_CASE("each pooling") {
  const auto [kind, expected] = GENERATE(table<pooling, floats>({
      {pooling::first, {1, -8}},
      {pooling::last, {2, -2}},
      {pooling::max, {6, -2}},
      {pooling::mean, {3, -4}},
      {pooling::mean_by_root, {6, -8}},
      {pooling::weighted_mean, {3.3F, -3.2F}},
  }));
  CHECK_THAT(embed_states({.poolings = {kind}}), Catch::Approx(expected));
}

TEST_CASE("poolings are joined, and a vector is cut only after it is normalized") {
  CHECK(embed_states({.poolings = {pooling::last, pooling::first}}) == floats{2, -2, 1, -8});
  engine::embedding_recipe recipe{.poolings = {pooling::mean}, .steps = {engine::normalize_step{}}};
  CHECK_THAT(embed_states(recipe), Catch::Approx(floats{0.6F, -0.8F}));
  CHECK(embedding_head(recipe).embed(floats{0, 0}, 2) == floats{0, 0});
  recipe.kept_dimensions = 1;
  CHECK_THAT(embed_states(recipe), Catch::Approx(floats{0.6F}));
}

TEST_CASE("a Dense module applies its weights, and refuses another width") {
  const std::string header =
      R"({"linear.weight": {"dtype": "F32", "shape": [1, 2], "data_offsets": [0, 8]},
          "linear.bias": {"dtype": "F32", "shape": [1], "data_offsets": [8, 12]}})";
  const std::uint64_t header_bytes = header.size();
  const floats numbers{2, 1, -1.5F};
  const temporary_folder folder;
  folder.write("model.safetensors",
               std::string(reinterpret_cast<const char*>(&header_bytes), sizeof header_bytes) +
                   header + std::string(reinterpret_cast<const char*>(numbers.data()), 12));
  engine::embedding_recipe recipe{
      .poolings = {pooling::mean},
      .steps = {engine::dense_step{.folder = folder.path(), .inputs = 2, .outputs = 1}}};
  CHECK_THAT(embed_states(recipe), Catch::Approx(floats{std::tanh(0.5F)}));
  recipe.poolings.push_back(pooling::max);
  CHECK_THROWS_WITH(embed_states(recipe), Catch::Contains("in_features is 2, but the module before "
                                                          "it gives 4"));
}

TEST_CASE("activations hold at extreme logits") {
  const auto activated = [](engine::activation kind, floats row) {
    engine::activate(kind, row);
    return row;
  };
  CHECK(activated(engine::activation::softmax, {1000, 1000, -1000}) == floats{0.5F, 0.5F, 0});
  CHECK(activated(engine::activation::sigmoid, {1000, 0, -1000}) == floats{1, 0.5F, 0});
  CHECK(activated(engine::activation::relu, {2, -2}) == floats{2, 0});
  CHECK_THAT(activated(engine::activation::gelu, {1000, 1}),
             Catch::Approx(floats{1000, 0.8413447F}));
}

} // namespace
} // namespace troupe::test
