#include "tools/shell/tenant_terms.hpp"

#include <sstream>
#include <utility>

#include <fmt/format.h>

#include "config/config_error.hpp"
#include "tools/shell/names.hpp"

namespace troupe::tools::shell {
namespace {

/// The server knows the ranges, and words the complaint.
json typed_amount(std::string_view flag, const std::string& text) {
  if (text == "none") {
    return nullptr;
  }
  json number = json::parse(text, nullptr, false);
  if (!number.is_number()) {
    throw config::config_error(fmt::format("{}: '{}' is neither a number nor none", flag, text));
  }
  return number;
}

json typed_endpoints(const std::string& text) {
  if (text == "*") {
    return text;
  }
  json names = json::array();
  std::istringstream parts(text);
  for (std::string name; std::getline(parts >> std::ws, name, ',');) {
    names.push_back(name.substr(0, name.find_last_not_of(' ') + 1));
  }
  return names;
}

fragment allowed_cell(const json& tenant, const json& endpoints) {
  const json& allowed = at(tenant, "endpoints");
  if (!allowed.is_array()) {
    return {allowed.is_null() ? "" : "all"};
  }
  word_list names;
  bool lacks_one = allowed.empty();
  for (const json& name : allowed) {
    const bool exists = !entries_with(endpoints, "name", text_of(name)).empty();
    names.push_back(text_of(name) + (exists ? "" : " (missing)"));
    lacks_one = lacks_one || !exists;
  }
  return {names.empty() ? "none" : fmt::to_string(fmt::join(names, ", ")),
          lacks_one ? tone::warning : tone::plain};
}

column limit_column(std::string title, std::string_view key) {
  return {std::move(title),
          [key](const json& tenant) { return fragment{text_at(at(tenant, "limits"), key)}; },
          alignment::right};
}

} // namespace

std::vector<parameter> with_terms_flags(std::vector<parameter> first) {
  first.insert(first.end(), {{"--endpoints A,B", "Those that it may use; * for all, '' for none",
                              names_of<all_endpoints>},
                             {"--requests N|none", "Its limit of requests a minute"},
                             {"--tokens N|none", "Its limit of tokens a minute, in and out"},
                             {"--model-units N|none", "Its limit of model units a minute"},
                             {"--provision ENDPOINT=UNITS",
                              "Guarantee it model units a minute; 0 takes them back"}});
  return first;
}

json terms_to_set(const arguments& given, const json& tenant) {
  json terms = json::object();
  const auto set = [&](const char* group, const std::string& key, json amount) {
    terms.emplace(group, at(tenant, group).is_object() ? at(tenant, group) : json::object());
    terms[group][key] = std::move(amount);
  };
  if (const auto text = given.find("--endpoints")) {
    terms["endpoints"] = typed_endpoints(*text);
  }
  for (const auto& [flag, key] : {std::pair{"--requests", "requests"},
                                  {"--tokens", "tokens"},
                                  {"--model-units", "model_units"}}) {
    if (const auto text = given.find(flag)) {
      set("limits", key, typed_amount(flag, *text));
    }
  }
  for (const std::string& sale : given.all("--provision")) {
    const std::size_t equals = sale.find('=');
    if (equals == 0 || equals == std::string::npos) {
      throw config::config_error("--provision takes ENDPOINT=UNITS, as in chat=100");
    }
    set("provisioned", sale.substr(0, equals),
        typed_amount("--provision", sale.substr(equals + 1)));
  }
  return terms;
}

std::vector<column> terms_columns(const json& endpoints) {
  const auto provisioned = [](const json& tenant) {
    word_list sales;
    for (const auto& [endpoint, units] : at(tenant, "provisioned").items()) {
      sales.push_back(fmt::format("{}={}", endpoint, text_of(units)));
    }
    return fragment{fmt::to_string(fmt::join(sales, ", "))};
  };
  return {
      {"ENDPOINTS", [endpoints](const json& tenant) { return allowed_cell(tenant, endpoints); }},
      limit_column("REQUESTS/MIN", "requests"),
      limit_column("TOKENS/MIN", "tokens"),
      limit_column("UNITS/MIN", "model_units"),
      {"PROVISIONED", provisioned}};
}

} // namespace troupe::tools::shell
