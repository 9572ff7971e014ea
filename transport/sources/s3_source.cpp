#include "transport/sources/s3_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <pugixml.hpp>
#include <utility>

#include "config/sha256.hpp"
#include "transport/console/status_line.hpp"
#include "transport/sources/aws_profile.hpp"

namespace troupe::transport {
namespace {

using engine::model_error;

constexpr std::string_view host_letters = "abcdefghijklmnopqrstuvwxyz0123456789-";

bool fits_in_host(std::string_view text) {
  return !text.empty() && text.find_first_not_of(host_letters) == std::string_view::npos;
}

class bucket_reader {
public:
  bucket_reader(const std::string& address, std::string bucket, aws_profile profile,
                const progress_listener& on_progress)
      : bucket_(std::move(bucket)),
        profile_(std::move(profile)),
        web_({.label = address,
              .authorize = [this](transfer& http) { return sign(http); },
              .explain = [this](const web_reply& reply) { return explain(reply); },
              .advice = "check the network, AWS_ENDPOINT_URL and proxy settings"},
             on_progress) {
    profile_.endpoint.erase(profile_.endpoint.find_last_not_of('/') + 1);
    if (!profile_.endpoint.empty() && !parse_http_url(profile_.endpoint)) {
      throw model_error("AWS_ENDPOINT_URL must be a URL like https://s3.example.com");
    }
    if (profile_.region.empty()) {
      profile_.region = "us-east-1";
    }
    if (profile_.endpoint.empty() && !fits_in_host(profile_.region)) {
      throw model_error(fmt::format("AWS_REGION is '{}', but must be a name like eu-west-1",
                                    printable(profile_.region)));
    }
  }

  web_client& web() { return web_; }

  std::optional<web_file> describe(const std::string& key) {
    auto file = web_.describe(object_url(key), key);
    return file || !moves_region() ? file : web_.describe(object_url(key), key);
  }

  /// By the rest of their keys. Absent if the server refuses.
  std::optional<web_listing> list(const std::string& prefix) {
    web_listing files;
    std::string token;
    do {
      web_reply reply = web_.get(listing_url(prefix, token), "the listing");
      if (reply.status != 200 && moves_region()) {
        reply = web_.get(listing_url(prefix, token), "the listing");
      }
      if (reply.status != 200) {
        return std::nullopt;
      }
      token = read_page(reply.body, prefix, files);
    } while (!token.empty());
    return files;
  }

private:
  /// Returns the token of the next page, if there is one.
  std::string read_page(const std::string& body, const std::string& prefix, web_listing& files) {
    pugi::xml_document document;
    const bool is_whole = document.load_buffer(body.data(), body.size());
    const pugi::xml_node page = document.child("ListBucketResult");
    const bool has_more = page.child("IsTruncated").text().as_bool();
    std::string token = page.child_value("NextContinuationToken");
    if (!is_whole || page.empty() || (has_more && token.empty())) {
      throw model_error(fmt::format(
          "the listing of {} is not one of S3; check that AWS_ENDPOINT_URL leads to an S3 server",
          web_.label()));
    }
    for (const pugi::xml_node object : page.children("Contents")) {
      const std::string key = object.child_value("Key");
      if (key.starts_with(prefix) && key != prefix) {
        files[key.substr(prefix.size())] = {.url = object_url(key),
                                            .size = object.child("Size").text().as_ullong(),
                                            .validator = object.child_value("ETag")};
      }
    }
    if (files.size() > most_model_files) {
      throw model_error(
          fmt::format("{} holds more than {} objects; give the prefix of the model alone",
                      web_.label(), most_model_files));
    }
    return has_more ? token : "";
  }

  /// A request to the wrong region is refused with the name of the right one.
  bool moves_region() {
    const std::string region = web_.header("x-amz-bucket-region").value_or("");
    return fits_in_host(region) && std::exchange(profile_.region, region) != region;
  }

  [[nodiscard]] std::string bucket_url() const {
    if (!profile_.endpoint.empty()) {
      return fmt::format("{}/{}", profile_.endpoint, url_encode(bucket_));
    }
    const std::string host = fmt::format("s3.{}.amazonaws.com{}", profile_.region,
                                         profile_.region.starts_with("cn-") ? ".cn" : "");
    // The certificate covers no name with a further dot.
    return fits_in_host(bucket_) ? fmt::format("https://{}.{}", bucket_, host)
                                 : fmt::format("https://{}/{}", host, url_encode(bucket_));
  }

  [[nodiscard]] std::string object_url(const std::string& key) const {
    return bucket_url() + "/" + url_encode(key, "/");
  }

  /// Older libcurl signs the query as it stands, so it is sorted and encoded as AWS will have it.
  [[nodiscard]] std::string listing_url(const std::string& prefix, const std::string& token) const {
    return fmt::format("{}?{}list-type=2{}", bucket_url(),
                       token.empty() ? "" : "continuation-token=" + url_encode(token) + "&",
                       prefix.empty() ? "" : "&prefix=" + url_encode(prefix));
  }

  std::vector<std::string> sign(transfer& http) const {
    if (!profile_.authorities.empty()) {
      http.set(CURLOPT_CAINFO, profile_.authorities);
    }
    if (profile_.access_key.empty()) {
      return {};
    }
    http.set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", profile_.region));
    http.set(CURLOPT_USERNAME, profile_.access_key);
    http.set(CURLOPT_PASSWORD, profile_.secret_key);
    std::vector<std::string> headers{"x-amz-content-sha256: " + config::sha256_hex("")};
    if (!profile_.session_token.empty()) {
      headers.push_back("x-amz-security-token: " + profile_.session_token);
    }
    return headers;
  }

  /// Only the code is shown: the rest of a refusal may quote the request, and so its token.
  [[nodiscard]] std::string explain(const web_reply& reply) const {
    pugi::xml_document document;
    document.load_buffer(reply.body.data(), reply.body.size());
    const std::string code = printable(document.child("Error").child_value("Code"), 60);
    std::string_view advice = "check the bucket's name, AWS_REGION and AWS_ENDPOINT_URL";
    if (reply.status != 404 && profile_.access_key.empty()) {
      advice =
          "no credentials were found, so set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or "
          "AWS_PROFILE to a profile with keys (roles and SSO are not read)";
    } else if (reply.status != 404) {
      advice = "check that the credentials are valid and allow s3:GetObject and s3:ListBucket";
    }
    return fmt::format("{}{}{}", code, code.empty() ? "" : ": ", advice);
  }

  std::string bucket_;
  aws_profile profile_;
  web_client web_;
};

} // namespace

std::filesystem::path fetch_from_s3(const std::string& address, const fetch_context& context,
                                    const std::optional<std::string>& endpoint) {
  const std::string rest = address.substr(std::string_view("s3://").size());
  const std::size_t slash = std::min(rest.find('/'), rest.size());
  const std::string key = rest.substr(std::min(slash + 1, rest.size()));
  aws_profile profile = aws_profile_from_environment();
  profile.endpoint = endpoint.value_or(profile.endpoint);
  bucket_reader bucket(address, rest.substr(0, slash), std::move(profile), context.on_progress);

  const bool may_be_object = !key.empty() && !key.ends_with('/');
  if (auto file = may_be_object ? bucket.describe(key) : std::nullopt) {
    const std::string folder = key.substr(0, key.rfind('/') + 1);
    return fetch_web_file(
        bucket.web(), key.substr(folder.size()), std::move(*file),
        [&](const std::string& name) { return bucket.describe(folder + name); }, context);
  }
  auto files = bucket.list(may_be_object ? key + "/" : key);
  if (!files) {
    bucket.web().reject();
  }
  if (files->empty()) {
    throw model_error(fmt::format(
        "{} is neither an object that may be read nor the prefix of any; check its spelling",
        address));
  }
  return fetch_web_folder(bucket.web(), std::move(*files), context);
}

} // namespace troupe::transport
