#include "engine/media/image_file.hpp"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>

#include <fmt/core.h>
#include <vips/vips.h>

#include "engine/machine/shared_library.hpp"
#include "engine/model/refusal.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {
namespace {

struct vips_library {
  vips_library() {
    if (vips_init("troupe") != 0) {
      throw model_error(fmt::format("libvips cannot start: {}", abridged(vips_error_buffer())));
    }
    // It would remember files by their address, and a pool scales by its workers.
    vips_cache_set_max(0);
    vips_concurrency_set(1);
  }

  shared_library file{"libvips.so.42", "images need libvips"};
  TROUPE_IMPORT(file, vips_init);
  TROUPE_IMPORT(file, vips_cache_set_max);
  TROUPE_IMPORT(file, vips_concurrency_set);
  TROUPE_IMPORT(file, vips_error_buffer);
  TROUPE_IMPORT(file, vips_error_clear);
  TROUPE_IMPORT(file, vips_jpegload_buffer);
  TROUPE_IMPORT(file, vips_pngload_buffer);
  TROUPE_IMPORT(file, vips_webpload_buffer);
  TROUPE_IMPORT(file, vips_gifload_buffer);
  TROUPE_IMPORT(file, vips_image_get_orientation);
  TROUPE_IMPORT(file, vips_image_write_to_memory);
  TROUPE_IMPORT(file, g_object_unref);
  TROUPE_IMPORT(file, g_free);
};

const vips_library& vips() {
  static const vips_library loaded;
  return loaded;
}

using vips_handle = std::unique_ptr<VipsImage, void (*)(void*)>;

[[noreturn]] void refuse_damaged_image() {
  const std::string_view said = vips().vips_error_buffer();
  throw prediction_error(
      fmt::format("it is damaged or cut short ({})", abridged(said.substr(0, said.find('\n')))));
}

/// Reads no pixel yet. Only these four loaders ever see a client's bytes.
vips_handle open_image(std::string_view bytes, image_format format, int shrink) {
  const vips_library& library = vips();
  library.vips_error_clear();
  VipsImage* image = nullptr;
  const auto load = [&](auto loader, auto... options) {
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): it only reads them.
    return loader(const_cast<char*>(bytes.data()), bytes.size(), &image, "access",
                  VIPS_ACCESS_SEQUENTIAL, "fail_on", VIPS_FAIL_ON_TRUNCATED, options..., nullptr);
  };
  int failure = 0;
  switch (format) {
    case image_format::jpeg:
      failure = load(library.vips_jpegload_buffer, "shrink", shrink);
      break;
    case image_format::png:
      failure = load(library.vips_pngload_buffer);
      break;
    case image_format::webp:
      failure = load(library.vips_webpload_buffer);
      break;
    case image_format::gif:
      failure = load(library.vips_gifload_buffer);
      break;
  }
  if (failure != 0) {
    refuse_damaged_image();
  }
  return {image, library.g_object_unref};
}

extent size_of(const VipsImage& image) {
  return {static_cast<std::size_t>(image.Xsize), static_cast<std::size_t>(image.Ysize)};
}

std::uint8_t scaled_by_byte(unsigned value, unsigned share) {
  return static_cast<std::uint8_t>(((value * share) + 127) / 255);
}

/// From grey or RGB, either with alpha, or CMYK; of 8 bits or 16.
rgb_image to_rgb(const VipsImage& layout, const std::uint8_t* samples) {
  rgb_image result(size_of(layout));
  const auto bands = static_cast<std::size_t>(layout.Bands);
  const std::size_t sample_bytes = layout.BandFmt == VIPS_FORMAT_USHORT ? 2 : 1;
  if (bands == rgb_image::channels && sample_bytes == 1) {
    std::memcpy(result.values.data(), samples, result.values.size());
    return result;
  }
  const bool is_ink = layout.Type == VIPS_INTERPRETATION_CMYK;
  std::uint8_t* target = result.values.data();
  for (std::size_t pixel = 0; pixel < result.size.pixels(); ++pixel) {
    const auto band = [&](std::size_t index) -> unsigned {
      return samples[(((pixel * bands) + index + 1) * sample_bytes) - 1];
    };
    const unsigned last = bands % 2 == 0 ? band(bands - 1) : 255;
    for (std::size_t channel = 0; channel < rgb_image::channels; ++channel) {
      const unsigned inverse = 255 - band(bands < rgb_image::channels ? 0 : channel);
      *target++ =
          is_ink ? scaled_by_byte(inverse, 255 - last) : 255 - scaled_by_byte(inverse, last);
    }
  }
  return result;
}

} // namespace

void load_image_library() {
  vips();
}

image_file::image_file(std::string_view bytes) : bytes_(bytes) {
  const std::optional<image_format> format = format_of_image(bytes);
  if (!format) {
    throw prediction_error("it is not a JPEG, PNG, WebP or GIF file; convert it to one of those");
  }
  format_ = *format;
  const vips_handle header = open_image(bytes_, format_, 1);
  stored_size_ = size_of(*header);
  check_pixels(stored_size_);
  lie_ =
      static_cast<orientation>(std::clamp(vips().vips_image_get_orientation(header.get()), 1, 8));
}

rgb_image image_file::decode(extent wanted) const {
  // libjpeg can leave out the fine detail of each block. With twice the pixels that are wanted, the
  // filter that follows still decides the result.
  std::size_t shrink = 8;
  while (shrink > 1 &&
         (size().width / shrink < 2 * wanted.width || size().height / shrink < 2 * wanted.height)) {
    shrink /= 2;
  }
  const vips_handle image = open_image(bytes_, format_, static_cast<int>(shrink));
  const bool has_usual_samples =
      image->BandFmt == VIPS_FORMAT_UCHAR || image->BandFmt == VIPS_FORMAT_USHORT;
  if (!has_usual_samples || image->Bands > 4) {
    throw prediction_error("its pixels are neither grey, RGB nor CMYK");
  }
  const std::unique_ptr<void, void (*)(void*)> samples(
      vips().vips_image_write_to_memory(image.get(), nullptr), vips().g_free);
  if (!samples) {
    refuse_damaged_image();
  }
  return set_upright(to_rgb(*image, static_cast<const std::uint8_t*>(samples.get())), lie_);
}

} // namespace troupe::engine
