#include "transport/sources/registry_source.hpp"
#include "transport/http/message.hpp"

#include <fmt/core.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "config/model_address.hpp"
#include "transport/console/status_line.hpp"
#include "transport/download/variables.hpp"
#include "transport/sources/s3_source.hpp"

namespace troupe::transport {
namespace {

namespace fs = std::filesystem;
using engine::model_error;
using nlohmann::json;

constexpr std::string_view artifact_route = "/api/2.0/mlflow-artifacts/artifacts";

std::string registry_url(const std::string& address) {
  std::string url = first_variable({"MLFLOW_REGISTRY_URI", "MLFLOW_TRACKING_URI"}).value_or("");
  // It may hold a password, so it is not shown.
  if (!parse_http_url(url)) {
    throw model_error(
        fmt::format("{} needs MLFLOW_TRACKING_URI, set to the http:// or https:// URL of an MLflow "
                    "server; for a database or a folder, start `mlflow server` on it",
                    address));
  }
  url.erase(url.find_last_not_of('/') + 1);
  return url;
}

std::vector<std::string> authorize_for_mlflow(transfer& http) {
  const auto user = first_variable({"MLFLOW_TRACKING_USERNAME"});
  const auto password = first_variable({"MLFLOW_TRACKING_PASSWORD"});
  if (user && password) {
    http.set(CURLOPT_USERNAME, *user);
    http.set(CURLOPT_PASSWORD, *password);
    return {};
  }
  std::string token = first_variable({"MLFLOW_TRACKING_TOKEN"}).value_or("");
  std::erase_if(token, [](unsigned char byte) { return byte <= ' '; });
  return token.empty() ? std::vector<std::string>() : std::vector{"Authorization: Bearer " + token};
}

std::string explain_mlflow(const web_reply& reply) {
  if (reply.status == 401 || reply.status == 403) {
    return "set MLFLOW_TRACKING_TOKEN, or MLFLOW_TRACKING_USERNAME and MLFLOW_TRACKING_PASSWORD";
  }
  const json body = json::parse(reply.body, nullptr, /*allow_exceptions=*/false);
  if (body.contains("message") && body["message"].is_string()) {
    return printable(body["message"].get<std::string>());
  }
  return "check that MLFLOW_TRACKING_URI leads to an MLflow server";
}

/// Protobuf's JSON may give a 64-bit number as text.
std::uint64_t whole_number(const json& value) {
  return (value.is_string() ? json::parse(value.get<std::string>()) : value).get<std::uint64_t>();
}

class registry_reader {
public:
  registry_reader(const std::string& address, const fetch_context& context)
      : context_(context),
        model_(config::parse_registered_model(address)),
        server_(registry_url(address)),
        web_({.label = address,
              .authorize = authorize_for_mlflow,
              .explain = explain_mlflow,
              .advice = "check the network, MLFLOW_TRACKING_URI and proxy settings"},
             context.on_progress) {}

  fs::path fetch() {
    const json version = find_version();
    const std::string number = std::to_string(whole_number(version.at("version")));
    if (const auto status = version.value("status", "READY"); status != "READY") {
      throw model_error(fmt::format("version {} of {} is {}; wait for it, or name another", number,
                                    web_.label(), printable(status)));
    }
    if (number != model_.version) {
      spdlog::info("{} is version {}", printable(web_.label()), number);
    }
    const std::string location =
        ask("model-versions/get-download-uri", "&version=" + number).at("artifact_uri");
    // A registry that is made anew repeats numbers, but not their times.
    return fetch_artifacts(location, number + " " + version.at("creation_timestamp").dump());
  }

private:
  json find_version() {
    if (model_.is_alias) {
      return ask("registered-models/alias", "&alias=" + url_encode(model_.version))
          .at("model_version");
    }
    if (model_.version != "latest") {
      return ask("model-versions/get", "&version=" + model_.version).at("model_version");
    }
    // One for each stage.
    const json latest =
        ask("registered-models/get-latest-versions", "").value("model_versions", json::array());
    if (latest.empty()) {
      throw model_error(fmt::format("{} has no version yet; register one", web_.label()));
    }
    return *std::ranges::max_element(
        latest, {}, [](const json& each) { return whole_number(each.at("version")); });
  }

  fs::path fetch_artifacts(const std::string& location, const std::string& origin) {
    if (location.starts_with("s3://")) {
      return fetch_from_s3(location.ends_with('/') ? location : location + "/", context_,
                           first_variable({"MLFLOW_S3_ENDPOINT_URL"}));
    }
    if (const auto root = proxied_path(location)) {
      return fetch_web_folder(web_, list_artifacts(*root, origin), context_);
    }
    std::string path = location.starts_with("file://")
                           ? http::percent_decoded(location.substr(sizeof("file:/")))
                           : location;
    if (std::error_code ignored; path.starts_with('/') && fs::is_directory(path, ignored)) {
      return path;
    }
    const char* const remedy =
        location.starts_with("runs:")
            ? "register it again with mlflow.register_model, which resolves that"
            : "start the server with --serve-artifacts and log the model again";
    throw model_error(
        fmt::format("the files of {} are at {}, which is neither in S3 nor a folder here; {}, or "
                    "download it and give its folder",
                    web_.label(), config::shown_model(location), remedy));
  }

  /// Below the artifact route, if the server hands out the files itself. Any host in the location
  /// is taken for another name of the server, which alone is given its credentials.
  static std::optional<std::string> proxied_path(const std::string& location) {
    constexpr std::string_view scheme = "mlflow-artifacts:";
    std::string path;
    if (const auto route = location.find(artifact_route); route != std::string::npos) {
      path = location.substr(route + artifact_route.size());
    } else if (location.starts_with(scheme)) {
      path = location.substr(scheme.size());
      path.erase(0, path.starts_with("//") ? path.find('/', 2) : 0);
    } else {
      return std::nullopt;
    }
    path.erase(0, path.find_first_not_of('/'));
    path.erase(path.find_last_not_of('/') + 1);
    return path;
  }

  web_listing list_artifacts(const std::string& root, const std::string& origin) {
    const std::string route = server_ + std::string(artifact_route);
    web_listing files;
    std::vector<std::string> folders{""};
    for (std::size_t next = 0; next < folders.size(); ++next) {
      const std::string folder = folders[next];
      const json reply = get(route + "?path=" + url_encode(root + folder), "the listing");
      for (const json& entry : reply.value("files", json::array())) {
        const std::string path = folder + "/" + entry.at("path").get<std::string>();
        if (entry.value("is_dir", false)) {
          folders.push_back(path);
        } else {
          files[path.substr(1)] = {.url = route + "/" + url_encode(root + path, "/"),
                                   .size = whole_number(entry.value("file_size", json(0))),
                                   .origin = origin};
        }
      }
      if (files.size() + folders.size() > most_model_files) {
        throw model_error(fmt::format("{} holds more than {} files; register the model alone",
                                      web_.label(), most_model_files));
      }
    }
    return files;
  }

  json ask(std::string_view route, const std::string& query) {
    return get(fmt::format("{}/api/2.0/mlflow/{}?name={}{}", server_, route,
                           url_encode(model_.name), query),
               "its version");
  }

  json get(const std::string& url, const std::string& name) {
    const web_reply reply = web_.get(url, name);
    if (reply.status != 200) {
      web_.reject();
    }
    return json::parse(reply.body);
  }

  const fetch_context& context_;
  config::registered_model model_;
  std::string server_;
  web_client web_;
};

} // namespace

fs::path fetch_from_registry(const std::string& address, const fetch_context& context) {
  try {
    return registry_reader(address, context).fetch();
  } catch (const json::exception&) {
    throw model_error(
        fmt::format("the reply about {} is not one of MLflow; check that MLFLOW_TRACKING_URI and "
                    "any proxy lead to an MLflow server",
                    address));
  }
}

} // namespace troupe::transport
