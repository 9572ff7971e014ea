// Writes the floats that a model gets for a picture, for tests to compare with its processor's.
// With ROUNDS it prints the seconds that each of so many takes instead.
// Usage: picture_probe MODEL_FOLDER crop|image|video FILE [ROUNDS]

#include <chrono>
#include <exception>
#include <iostream>
#include <string>
#include <vector>

#include "engine/model/files/mapped_file.hpp"
#include "engine/vision/crop_recipe.hpp"
#include "engine/vision/tile_recipe.hpp"

namespace {

namespace engine = troupe::engine;

std::string floats_of_tiles(const engine::tile_recipe& recipe, engine::picture_kind kind,
                            std::string_view file) {
  std::string bytes;
  for (const engine::rgb_image& tile : recipe.apply(kind, file).tiles) {
    std::vector<float> planes(tile.values.size());
    recipe.scale().write_planes(tile, {0, 0, tile.size}, planes.data());
    bytes.append(reinterpret_cast<const char*>(planes.data()), planes.size() * sizeof(float));
  }
  return bytes;
}

template <class Work>
void report(const Work& work, int rounds) {
  if (rounds == 0) {
    std::cout << work();
  }
  for (int round = 0; round < rounds; ++round) {
    const auto began = std::chrono::steady_clock::now();
    work();
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count()
              << '\n';
  }
}

} // namespace

int main(int count, char** words) try {
  const std::vector<std::string> arguments(words, words + count);
  const engine::mapped_file file(arguments.at(3));
  const int rounds = count > 4 ? std::stoi(arguments[4]) : 0;
  if (arguments[2] == "crop") {
    const engine::crop_recipe recipe{std::filesystem::path(arguments[1])};
    report([&] { return recipe.apply(file.bytes()).numbers; }, rounds);
  } else {
    const engine::tile_recipe recipe(arguments[1]);
    const auto kind =
        arguments[2] == "video" ? engine::picture_kind::video : engine::picture_kind::image;
    report([&] { return floats_of_tiles(recipe, kind, file.bytes()); }, rounds);
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
