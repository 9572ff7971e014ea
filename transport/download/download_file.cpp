#include "transport/download/download_file.hpp"

#include <fmt/core.h>

#include <utility>

#include "transport/download/blob_file.hpp"
#include "transport/download/chunk_download.hpp"
#include "transport/download/chunk_file.hpp"
#include "transport/download/retries.hpp"

namespace troupe::transport {
namespace {

/// A file from start to end, over one connection.
class stream_download {
public:
  stream_download(connection_pool& source, const download_order& order,
                  const std::filesystem::path& incomplete, const progress_listener& on_progress)
      : source_(source),
        order_(order),
        output_(incomplete),
        on_progress_(on_progress),
        progress_{download_progress::phase::downloading, order.model, order.name, output_.size(),
                  order.size.value_or(0)} {}

  void run() {
    const auto once = [this] { attempt(); };
    order_.is_patient ? with_retries(progress_, on_progress_, once) : once();
  }

private:
  void attempt() {
    const std::uint64_t& offset = progress_.bytes_done;
    if (!order_.is_identified || offset > order_.size.value_or(0)) {
      go_back_to(0);
    }
    if (offset == order_.size) {
      return;
    }
    bool has_begun = false;
    source_.get({.url = order_.url,
                 .name = order_.name,
                 .range = offset == 0 ? "" : fmt::format("{}-", offset),
                 .on_body =
                     [&](const transfer& reply, std::string_view bytes) {
                       if (!std::exchange(has_begun, true)) {
                         begin(reply_span(reply, order_));
                       }
                       append(bytes);
                     },
                 .on_tick = [this] { on_progress_(progress_); }});
    if (offset < order_.size) {
      throw source_unavailable(
          fmt::format("the server sent only {} of the {} bytes of {} of {}; start again to resume",
                      offset, *order_.size, order_.name, order_.model));
    }
  }

  void begin(const reply_span& span) {
    if (span.is_of_another_version) {
      throw engine::model_error(fmt::format(
          "{} of {} changed while it was being fetched; start again", order_.name, order_.model));
    }
    if (!span.first || span.first > progress_.bytes_done) {
      throw engine::model_error(fmt::format(
          "the server of {} sent a part of {} that was not asked for", order_.model, order_.name));
    }
    if (span.is_of_unknown_version && span.first != 0U) {
      go_back_to(0);
      throw source_unavailable(
          fmt::format("the server of {} did not say which version of {} it sent a part of",
                      order_.model, order_.name));
    }
    go_back_to(*span.first);
  }

  void append(std::string_view bytes) {
    if (order_.size && bytes.size() > *order_.size - progress_.bytes_done) {
      throw engine::model_error(
          fmt::format("the server sent more than the {} bytes it announced for {} of {}",
                      *order_.size, order_.name, order_.model));
    }
    output_.write(progress_.bytes_done, bytes);
    progress_.bytes_done += bytes.size();
  }

  void go_back_to(std::uint64_t offset) {
    output_.cut_to(offset);
    progress_.bytes_done = offset;
  }

  connection_pool& source_;
  const download_order& order_;
  blob_file output_;
  const progress_listener& on_progress_;
  download_progress progress_;
};

bool is_worth_chunks(const download_order& order) {
  return order.is_identified && order.size && *order.size / 2 >= chunk_bytes_for(*order.size);
}

} // namespace

void download_file(connection_pool& source, const download_order& order,
                   const std::filesystem::path& incomplete, const progress_listener& on_progress) {
  if (!is_worth_chunks(order) || !download_in_chunks(source, order, incomplete, on_progress)) {
    stream_download(source, order, incomplete, on_progress).run();
  }
}

} // namespace troupe::transport
