#include "tools/sim/scale/chart.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

namespace troupe::tools::sim {
namespace {

constexpr double plot_left = 50;
constexpr double plot_top = 50;
constexpr double plot_width = 1120;
constexpr double plot_height = 310;
constexpr double plot_bottom = plot_top + plot_height;

/// 1, 2 or 5 times a power of ten, which cuts `span` into at most ten parts.
double tick_for(double span) {
  const double power = std::pow(10, std::floor(std::log10(span / 10)));
  for (const double factor : {1, 2, 5}) {
    if (span / (factor * power) <= 10) {
      return factor * power;
    }
  }
  return 10 * power;
}

std::string label(double x, double y, std::string_view anchor, std::string_view text,
                  std::string_view color = "#333") {
  return fmt::format(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="{}" fill="{}">{}</text>)"
                     "\n",
                     x, y, anchor, color, text);
}

std::string axes(double hours, double highest) {
  std::string svg;
  const double replica_tick = tick_for(highest);
  for (int count = 0; count * replica_tick <= highest; ++count) {
    const double y = plot_bottom - (plot_height * count * replica_tick / highest);
    svg += fmt::format(R"(<path d="M{} {:.1f}h{}" stroke="#ddd"/>)", plot_left, y, plot_width);
    svg += label(plot_left - 6, y + 4, "end", fmt::format("{:g}", count * replica_tick));
  }
  const bool is_in_days = hours > 72;
  const double span = is_in_days ? hours / 24 : hours;
  const double time_tick = tick_for(span);
  for (int count = 0; count * time_tick <= span; ++count) {
    svg += label(plot_left + (plot_width * count * time_tick / span), plot_bottom + 18, "middle",
                 fmt::format("{:g} {}", count * time_tick, is_in_days ? "d" : "h"));
  }
  return svg;
}

std::string points_of(const scale_outcome& outcome, double scale_outcome::point::*series,
                      double highest) {
  std::string points;
  const double part_width = plot_width / static_cast<double>(outcome.course.size());
  double x = plot_left + (part_width / 2);
  for (const scale_outcome::point& point : outcome.course) {
    points +=
        fmt::format("{:.1f},{:.1f} ", x, plot_bottom - (plot_height * point.*series / highest));
    x += part_width;
  }
  return points;
}

} // namespace

std::string draw_course(const scale_outcome& outcome, std::string_view policy) {
  using point = scale_outcome::point;
  double highest = 1;
  for (const point& each : outcome.course) {
    highest = std::max({highest, each.demand, each.replicas});
  }
  const auto area = [&](double point::*series, std::string_view color) {
    return fmt::format(R"(<polygon points="{0},{1} {2}{3},{1}" fill="{4}"/>)"
                       "\n",
                       plot_left, plot_bottom, points_of(outcome, series, highest),
                       plot_left + plot_width, color);
  };
  std::string svg = R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 1200 390" )"
                    R"(font-family="sans-serif" font-size="13">)"
                    "\n"
                    R"(<rect width="1200" height="390" fill="white"/>)"
                    "\n";
  svg += label(
      plot_left, 26, "start",
      fmt::format("{}, simulated: {:.2f} times the oracle's replica-hours, {:.3f}% missed", policy,
                  outcome.replica_hours / outcome.oracle_replica_hours, 100 * outcome.miss_rate()));
  svg += label(960, 26, "end", "replicas", "#1558b0");
  svg += label(1100, 26, "end", "demand, in replicas", "#7f8f9f");
  svg += label(1170, 26, "end", "missed", "#d1242f");
  svg += axes(outcome.hours, highest);
  svg += area(&point::demand, "#c3ced9") + area(&point::missed, "#d1242f");
  return svg + fmt::format(R"(<polyline points="{}" fill="none" stroke="#1558b0"/>)"
                           "\n</svg>\n",
                           points_of(outcome, &point::replicas, highest));
}

} // namespace troupe::tools::sim
