#include "engine/media/video_file.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstring>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <fmt/core.h>

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/display.h>
#include <libavutil/opt.h>
#include <libswscale/swscale.h>
}

#include "engine/machine/shared_library.hpp"
#include "engine/types/prediction.hpp"

namespace troupe::engine {
namespace {

/// None of these can name another file or an address, as playlists do.
constexpr const char* containers = "mov,matroska,avi,mpegts,ogg,gif";
constexpr const char* codecs =
    "h264,hevc,vp8,vp9,av1,libdav1d,libaom-av1,mpeg4,mpeg2video,mjpeg,theora,gif";
constexpr std::size_t most_video_frames = 500'000;
constexpr std::int64_t most_frame_pixels = std::int64_t{8192} * 4352;
constexpr std::chrono::seconds decoding_time{15};

shared_library part_of_ffmpeg(std::string_view name, int version) {
  return {fmt::format("lib{}.so.{}", name, version), "videos need FFmpeg's libraries"};
}

struct ffmpeg_library {
  ffmpeg_library() { av_log_set_level(AV_LOG_QUIET); }

  shared_library formats = part_of_ffmpeg("avformat", LIBAVFORMAT_VERSION_MAJOR);
  shared_library scaler = part_of_ffmpeg("swscale", LIBSWSCALE_VERSION_MAJOR);
  // A library's own dependencies are searched too.
  TROUPE_IMPORT(formats, av_log_set_level);
  TROUPE_IMPORT(formats, av_strerror);
  TROUPE_IMPORT(formats, av_malloc);
  TROUPE_IMPORT(formats, av_free);
  TROUPE_IMPORT(formats, av_opt_set);
  TROUPE_IMPORT(formats, av_dict_set);
  TROUPE_IMPORT(formats, av_dict_free);
  TROUPE_IMPORT(formats, av_display_rotation_get);
  TROUPE_IMPORT(formats, av_frame_alloc);
  TROUPE_IMPORT(formats, av_frame_free);
  TROUPE_IMPORT(formats, av_packet_alloc);
  TROUPE_IMPORT(formats, av_packet_free);
  TROUPE_IMPORT(formats, avio_alloc_context);
  TROUPE_IMPORT(formats, avio_context_free);
  TROUPE_IMPORT(formats, avformat_alloc_context);
  TROUPE_IMPORT(formats, avformat_open_input);
  TROUPE_IMPORT(formats, avformat_find_stream_info);
  TROUPE_IMPORT(formats, avformat_close_input);
  TROUPE_IMPORT(formats, av_find_best_stream);
  TROUPE_IMPORT(formats, av_read_frame);
  TROUPE_IMPORT(formats, avcodec_alloc_context3);
  TROUPE_IMPORT(formats, avcodec_parameters_to_context);
  TROUPE_IMPORT(formats, avcodec_open2);
  TROUPE_IMPORT(formats, avcodec_send_packet);
  TROUPE_IMPORT(formats, avcodec_receive_frame);
  TROUPE_IMPORT(formats, avcodec_flush_buffers);
  TROUPE_IMPORT(formats, avcodec_free_context);
  TROUPE_IMPORT(scaler, sws_getContext);
  TROUPE_IMPORT(scaler, sws_getCoefficients);
  TROUPE_IMPORT(scaler, sws_setColorspaceDetails);
  TROUPE_IMPORT(scaler, sws_scale);
  TROUPE_IMPORT(scaler, sws_freeContext);
};

/// A pool without it still serves images.
const ffmpeg_library& av() {
  try {
    static const ffmpeg_library loaded;
    return loaded;
  } catch (const model_error& error) {
    throw prediction_error(error.what());
  }
}

struct ffmpeg_deleter {
  void operator()(AVFrame* frame) const { av().av_frame_free(&frame); }
  void operator()(AVPacket* packet) const { av().av_packet_free(&packet); }
  void operator()(AVCodecContext* decoder) const { av().avcodec_free_context(&decoder); }
  void operator()(AVFormatContext* container) const { av().avformat_close_input(&container); }
  void operator()(SwsContext* scaler) const { av().sws_freeContext(scaler); }
  void operator()(AVIOContext* input) const {
    av().av_free(input->buffer);
    av().avio_context_free(&input);
  }
};

template <class Object>
using ffmpeg_handle = std::unique_ptr<Object, ffmpeg_deleter>;

template <class Object>
ffmpeg_handle<Object> owned(Object* made) {
  if (made == nullptr) {
    throw std::bad_alloc();
  }
  return ffmpeg_handle<Object>(made);
}

int require(int result, std::string_view problem) {
  if (result < 0) {
    std::array<char, AV_ERROR_MAX_STRING_SIZE> reason{};
    av().av_strerror(result, reason.data(), reason.size());
    throw prediction_error(fmt::format("{} ({})", problem, reason.data()));
  }
  return result;
}

struct memory_input {
  std::string_view bytes;
  std::size_t position = 0;

  static int read(void* self, std::uint8_t* target, int room) {
    auto& input = *static_cast<memory_input*>(self);
    const std::string_view piece = input.bytes.substr(input.position, room);
    std::memcpy(target, piece.data(), piece.size());
    input.position += piece.size();
    return piece.empty() ? AVERROR_EOF : static_cast<int>(piece.size());
  }

  // FFmpeg turns every other kind of seek into one from the start.
  static std::int64_t seek(void* self, std::int64_t offset, int whence) {
    auto& input = *static_cast<memory_input*>(self);
    if (whence == AVSEEK_SIZE) {
      return std::ssize(input.bytes);
    }
    if (whence != SEEK_SET || offset < 0 || offset > std::ssize(input.bytes)) {
      return AVERROR(EINVAL);
    }
    input.position = static_cast<std::size_t>(offset);
    return offset;
  }
};

/// Phones store what their sensor sees, and say how they were held.
orientation orientation_of(const AVStream& stream) {
#if LIBAVCODEC_VERSION_MAJOR >= 61
  const std::span notes(stream.codecpar->coded_side_data, stream.codecpar->nb_coded_side_data);
#else
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
  const std::span notes(stream.side_data, stream.nb_side_data);
#pragma GCC diagnostic pop
#endif
  std::array<std::int32_t, 9> matrix{};
  const auto note = std::ranges::find(notes, AV_PKT_DATA_DISPLAYMATRIX, &AVPacketSideData::type);
  if (note == notes.end() || note->size < sizeof matrix) {
    return orientation::upright;
  }
  std::memcpy(matrix.data(), note->data, sizeof matrix);
  const double degrees = av().av_display_rotation_get(matrix.data());
  constexpr std::array by_quarters{orientation::upright, orientation::on_its_right,
                                   orientation::upside_down, orientation::on_its_left};
  return std::isnan(degrees) ? orientation::upright
                             : by_quarters.at((std::lround(degrees / 90) + 4) % 4);
}

rgb_image frame_as_rgb(const AVFrame& frame) {
  const extent size{static_cast<std::size_t>(frame.width), static_cast<std::size_t>(frame.height)};
  check_pixels(size);
  const ffmpeg_handle<SwsContext> scaler(av().sws_getContext(
      frame.width, frame.height, static_cast<AVPixelFormat>(frame.format), frame.width,
      frame.height, AV_PIX_FMT_RGB24, SWS_BILINEAR | SWS_ACCURATE_RND | SWS_FULL_CHR_H_INT, nullptr,
      nullptr, nullptr));
  if (!scaler) {
    throw prediction_error("its pixels are of a kind that cannot be turned into RGB");
  }
  constexpr int unchanged = 1 << 16;
  const int* colours = av().sws_getCoefficients(frame.colorspace);
  av().sws_setColorspaceDetails(scaler.get(), colours,
                                frame.color_range == AVCOL_RANGE_JPEG ? 1 : 0, colours, 1, 0,
                                unchanged, unchanged);
  rgb_image result(size);
  // Its vector code may write a little past the last row.
  const std::size_t used = result.values.size();
  result.values.resize(used + AV_INPUT_BUFFER_PADDING_SIZE);
  const std::array<std::uint8_t*, 4> planes{result.values.data()};
  const std::array<int, 4> strides{frame.width * static_cast<int>(rgb_image::channels)};
  av().sws_scale(scaler.get(), frame.data, frame.linesize, 0, frame.height, planes.data(),
                 strides.data());
  result.values.resize(used);
  return result;
}

} // namespace

class video_file::reader {
public:
  explicit reader(std::string_view bytes) : input_{bytes} {
    open_container();
    open_decoder();
    read_packets();
  }

  [[nodiscard]] std::size_t frames() const { return times_.size(); }

  [[nodiscard]] double seconds_before(std::size_t frame) const {
    return (static_cast<double>(times_[frame]) - static_cast<double>(times_.front())) *
           av_q2d(stream_->time_base);
  }

  [[nodiscard]] std::size_t frame_at(double share) const {
    constexpr double rounding = 1e-9;
    const double wanted = (share * seconds_before(frames() - 1)) + rounding;
    std::size_t frame = 0;
    while (frame + 1 < frames() && seconds_before(frame + 1) <= wanted) {
      ++frame;
    }
    return frame;
  }

  /// Of a file that is cut short, the last frame that can be had stands for those after it.
  rgb_image decode(std::size_t frame) {
    skip_towards(times_[frame]);
    while ((latest_->width == 0 || latest_->best_effort_timestamp < times_[frame]) && advance()) {
      if (std::chrono::steady_clock::now() > deadline_) {
        throw prediction_error(fmt::format(
            "it takes over {} s to decode; send a shorter or smaller one", decoding_time.count()));
      }
    }
    if (latest_->width == 0) {
      throw prediction_error("it is damaged: none of its frames can be decoded");
    }
    return set_upright(frame_as_rgb(*latest_), orientation_of(*stream_));
  }

private:
  void open_container() {
    constexpr int buffer_bytes = 1 << 16;
    io_ = owned(av().avio_alloc_context(static_cast<std::uint8_t*>(av().av_malloc(buffer_bytes)),
                                        buffer_bytes, 0, &input_, memory_input::read, nullptr,
                                        memory_input::seek));
    AVFormatContext* container = owned(av().avformat_alloc_context()).release();
    container->pb = io_.get();
    av().av_opt_set(container, "format_whitelist", containers, 0);
    av().av_opt_set(container, "codec_whitelist", codecs, 0);
    av().av_opt_set(container, "protocol_whitelist", "none", 0);
    // It frees the context if it fails.
    require(av().avformat_open_input(&container, "", nullptr, nullptr),
            "it is not a whole MP4, MOV, WebM, MKV, AVI, MPEG-TS, Ogg or GIF file");
    container_.reset(container);

    // Looking into the streams decodes a frame of each.
    std::vector<AVDictionary*> options(container->nb_streams);
    for (const AVStream* stream : std::span(container->streams, container->nb_streams)) {
      check_frame_size(*stream->codecpar);
    }
    for (AVDictionary*& each : options) {
      av().av_dict_set(&each, "max_pixels", std::to_string(most_frame_pixels).c_str(), 0);
    }
    const int result = av().avformat_find_stream_info(container, options.data());
    std::ranges::for_each(options, [](AVDictionary*& each) { av().av_dict_free(&each); });
    require(result, "it is damaged");
  }

  static void check_frame_size(const AVCodecParameters& track) {
    if (std::int64_t{track.width} * track.height > most_frame_pixels) {
      throw prediction_error(
          fmt::format("its frames have {} by {} pixels, and the limit is {}; scale it down",
                      track.width, track.height, most_frame_pixels));
    }
  }

  void open_decoder() {
    const AVCodec* codec = nullptr;
    const int index =
        require(av().av_find_best_stream(container_.get(), AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0),
                "it has no video track");
    stream_ = container_->streams[index];
    decoder_ = owned(av().avcodec_alloc_context3(codec));
    require(av().avcodec_parameters_to_context(decoder_.get(), stream_->codecpar), "it is damaged");
    decoder_->max_pixels = most_frame_pixels;
    decoder_->thread_count = 1;
    av().av_opt_set(decoder_.get(), "codec_whitelist", codecs, 0);
    require(av().avcodec_open2(decoder_.get(), codec, nullptr),
            fmt::format("its codec {} cannot be decoded; use H.264, HEVC, VP8, VP9 or AV1",
                        codec->name));
  }

  static std::int64_t time_of(const AVPacket& packet) {
    return packet.pts != AV_NOPTS_VALUE ? packet.pts : packet.dts;
  }

  void read_packets() {
    // Many samples of an MP4 file may point at the same bytes.
    std::size_t room = 2 * input_.bytes.size();
    for (std::size_t count = 0;; ++count) {
      auto packet = owned(av().av_packet_alloc());
      if (av().av_read_frame(container_.get(), packet.get()) < 0) {
        break;
      }
      if (count == most_video_frames || std::cmp_greater(packet->size, room)) {
        throw prediction_error(fmt::format(
            "it has over {} packets, or more in them than in the file", most_video_frames));
      }
      room -= packet->size;
      if (packet->stream_index != stream_->index) {
        continue;
      }
      if (time_of(*packet) != AV_NOPTS_VALUE && (packet->flags & AV_PKT_FLAG_DISCARD) == 0) {
        times_.push_back(time_of(*packet));
      }
      packets_.push_back(std::move(packet));
    }
    if (times_.empty()) {
      throw prediction_error("it has no frames");
    }
    std::ranges::sort(times_);
  }

  /// To the last key frame that is no later, if that lies ahead.
  void skip_towards(std::int64_t time) {
    std::size_t start = next_packet_;
    for (std::size_t index = next_packet_; index < packets_.size(); ++index) {
      if ((packets_[index]->flags & AV_PKT_FLAG_KEY) != 0 && time_of(*packets_[index]) <= time) {
        start = index;
      }
    }
    if (std::exchange(next_packet_, start) != start) {
      av().avcodec_flush_buffers(decoder_.get());
    }
  }

  /// Takes a frame or feeds a packet, and passes over a damaged one. Returns false at the end.
  bool advance() {
    const int result = av().avcodec_receive_frame(decoder_.get(), spare_.get());
    if (result == 0) {
      latest_.swap(spare_);
      return true;
    }
    if (result == AVERROR_EOF || next_packet_ > packets_.size()) {
      return false;
    }
    av().avcodec_send_packet(
        decoder_.get(), next_packet_ < packets_.size() ? packets_[next_packet_].get() : nullptr);
    ++next_packet_;
    return true;
  }

  memory_input input_;
  std::chrono::steady_clock::time_point deadline_ =
      std::chrono::steady_clock::now() + decoding_time;
  ffmpeg_handle<AVIOContext> io_;
  ffmpeg_handle<AVFormatContext> container_;
  const AVStream* stream_ = nullptr;
  ffmpeg_handle<AVCodecContext> decoder_;
  /// In the order of decoding.
  std::vector<ffmpeg_handle<AVPacket>> packets_;
  std::size_t next_packet_ = 0;
  /// Of each frame that is shown, rising.
  std::vector<std::int64_t> times_;
  ffmpeg_handle<AVFrame> latest_ = owned(av().av_frame_alloc());
  ffmpeg_handle<AVFrame> spare_ = owned(av().av_frame_alloc());
};

video_file::video_file(std::string_view bytes) : reader_(std::make_unique<reader>(bytes)) {}

video_file::~video_file() = default;

std::size_t video_file::frames() const {
  return reader_->frames();
}

double video_file::seconds() const {
  const auto count = static_cast<double>(frames());
  return frames() == 1 ? 0 : seconds_before(frames() - 1) * count / (count - 1);
}

double video_file::seconds_before(std::size_t frame) const {
  return reader_->seconds_before(frame);
}

std::size_t video_file::frame_at(double share) const {
  return reader_->frame_at(share);
}

rgb_image video_file::decode(std::size_t frame) {
  return reader_->decode(frame);
}

} // namespace troupe::engine
