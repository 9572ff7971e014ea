#include "transport/wire/account_messages.hpp"

#include "transport/wire/codec.hpp"

namespace troupe::transport::wire {

// A kind of allowance that a later release has added matches none here, and so is passed over.
template <>
struct schema<cluster::allowance_id> {
  using type = cluster::allowance_id;
  static constexpr std::tuple fields{
      field{"tenant", &type::tenant},
      field{"kind", &type::kind},
      field{"endpoint", &type::endpoint},
  };
};

template <>
struct schema<cluster::allowance_use> {
  using type = cluster::allowance_use;
  static constexpr std::tuple fields{
      field{"id", &type::id},
      field{"used", &type::used},
  };
};

template <>
struct schema<cluster::report_stamp> {
  using type = cluster::report_stamp;
  static constexpr std::tuple fields{
      field{"incarnation", &type::incarnation},
      field{"nanoseconds", &type::nanoseconds},
  };
};

template <>
struct schema<cluster::lease_report> {
  using type = cluster::lease_report;
  static constexpr std::string_view kind = "lease_report";
  static constexpr std::tuple fields{
      field{"stamp", &type::stamp},
      field{"heard", &type::heard},
      field{"wants_answer", &type::wants_answer},
      field{"uses", &type::uses},
  };
};

template <>
struct schema<cluster::token_work> {
  using type = cluster::token_work;
  static constexpr std::tuple fields{
      field{"uncached_input", &type::uncached_input},
      field{"cached_input", &type::cached_input},
      field{"output", &type::output},
      field{"prefill_attention", &type::prefill_attention},
      field{"decode_attention", &type::decode_attention},
      field{"media", &type::media},
  };
};

template <>
struct schema<cluster::usage_counts> {
  using type = cluster::usage_counts;
  static constexpr std::tuple fields{
      field{"completed", &type::completed},
      field{"cancelled", &type::cancelled},
      field{"invalid", &type::invalid},
      field{"limited", &type::limited},
      field{"overloaded", &type::overloaded},
      field{"failed", &type::failed},
      field{"met_targets", &type::met_targets},
      field{"missed_targets", &type::missed_targets},
      field{"guaranteed_requests", &type::guaranteed_requests},
      field{"input_tokens", &type::input_tokens},
      field{"cached_tokens", &type::cached_tokens},
      field{"output_tokens", &type::output_tokens},
      field{"prefill_units", &type::prefill_units},
      field{"decode_units", &type::decode_units},
      field{"guaranteed_units", &type::guaranteed_units},
      field{"unpriced", &type::unpriced},
  };
};

template <>
struct schema<cluster::usage_key> {
  using type = cluster::usage_key;
  static constexpr std::tuple fields{
      field{"minute", &type::minute},
      field{"tenant", &type::tenant},
      field{"endpoint", &type::endpoint},
      field{"is_guaranteed", &type::is_guaranteed},
  };
};

template <>
struct schema<cluster::usage_row> {
  using type = cluster::usage_row;
  static constexpr std::tuple fields{
      field{"key", &type::key},
      field{"counts", &type::counts},
  };
};

template <>
struct schema<cluster::usage_query> {
  using type = cluster::usage_query;
  static constexpr std::tuple fields{
      field{"tenant", &type::tenant},
      field{"endpoint", &type::endpoint},
      field{"since", &type::since},
      field{"until", &type::until},
      field{"by_tenant", &type::by_tenant},
      field{"by_endpoint", &type::by_endpoint},
      field{"period_minutes", &type::period_minutes},
  };
};

template <>
struct schema<cluster::missing_part> {
  using type = cluster::missing_part;
  static constexpr std::tuple fields{
      field{"node", &type::node},
      field{"reason", &type::reason},
  };
};

template <>
struct schema<cluster::usage_report> {
  using type = cluster::usage_report;
  static constexpr std::tuple fields{
      field{"rows", &type::rows},
      field{"is_too_long", &type::is_too_long},
      field{"missing", &type::missing},
  };
};

template <>
struct schema<inquiry_subject> {
  using type = inquiry_subject;
  static constexpr std::tuple fields{
      field{"usage", &type::usage},
      field{"request", &type::request},
  };
};

template <>
struct schema<described_request> {
  using type = described_request;
  static constexpr std::tuple fields{
      field{"unix_time", &type::unix_time},
      field{"json", &type::json},
  };
};

template <>
struct schema<inquiry_findings> {
  using type = inquiry_findings;
  static constexpr std::tuple fields{
      field{"usage", &type::usage},
      field{"requests", &type::requests},
  };
};

template <>
struct schema<inquiry> {
  using type = inquiry;
  static constexpr std::string_view kind = "inquiry";
  static constexpr std::tuple fields{
      field{"number", &type::number},
      field{"subject", &type::subject},
  };
};

template <>
struct schema<inquiry_answer> {
  using type = inquiry_answer;
  static constexpr std::string_view kind = "inquiry_answer";
  static constexpr std::tuple fields{
      field{"number", &type::number},
      field{"findings", &type::findings},
  };
};

frame encode_account(const account_message& message) {
  return frame_writer::encode(message);
}

std::optional<account_message> decode_account(const frame& bytes) {
  return frame_reader::decode<account_message>(bytes);
}

} // namespace troupe::transport::wire
