#include "transport/wire/worker_messages.hpp"

#include <cmath>
#include <limits>
#include <random>
#include <string_view>

#include <catch2/catch.hpp>

namespace troupe::transport::wire {
namespace {

using namespace std::string_view_literals;

constexpr float infinity = std::numeric_limits<float>::infinity();

frame bytes(std::string_view text) {
  return {text.begin(), text.end()};
}

template <class Message>
Message through_the_wire(const Message& message) {
  if constexpr (std::is_constructible_v<to_worker, Message>) {
    return std::get<Message>(decode_to_worker(encode(message)).value());
  } else {
    return std::get<Message>(decode_from_worker(encode(message)).value());
  }
}

/// No field has its default, so one that does not travel is noticed.
engine::sequence_request full_request() {
  const engine::sampling_params sampling{{{5, -infinity}},  1.1F, 0.2F, 0.3F, 0.7F, 40, 0.9F, 0.05F,
                                         ~std::uint64_t{0}, 3};
  return {{1, 200, 70000}, {4}, sampling, 99, {2}, 0, true, -1, std::string("a\0\xff"sv)};
}

step_report full_report() {
  const engine::scored_token token{7, -0.5F, {{8, -infinity}}};
  const engine::sequence_end end{engine::finish_reason::invalid, "too long"};
  return {{{engine::sequence_id{9}, 64, {token}, {token, {3}}, end}}, {1, 2, 3, 4, 5, 6}};
}

TEST_CASE("sequences and their output arrive unchanged") {
  const auto submitted =
      through_the_wire(submit_sequences{{{engine::sequence_id{9}, full_request()}, {}}});
  REQUIRE(submitted.sequences.size() == 2);
  CHECK(submitted.sequences[0].id == engine::sequence_id{9});
  CHECK(submitted.sequences[0].request == full_request());
  CHECK(submitted.sequences[1].request == engine::sequence_request{});
  CHECK(through_the_wire(full_report()).updates == full_report().updates);
  CHECK(through_the_wire(full_report()).load == full_report().load);
}

TEST_CASE("what calibration and guarantees add to a report arrives") {
  const step_report sent{.letters = {{.letter = {.ask = engine::kv_ask{.is_guaranteed = true}}}},
                         .costs = engine::step_costs{1, 2, 3, 4, 5e-9, 6},
                         .was_interrupted = true};
  const step_report arrived = through_the_wire(sent);
  CHECK(arrived.letters == sent.letters);
  CHECK(arrived.costs == sent.costs);
  CHECK(arrived.was_interrupted);
}

TEST_CASE("NaN arrives as NaN") {
  step_report report = full_report();
  report.updates[0].tokens[0].logprob = std::nanf("");
  CHECK(std::isnan(through_the_wire(report).updates[0].tokens[0].logprob.value()));
}

TEST_CASE("a path need not be UTF-8") {
  const auto order = through_the_wire(load_model{{.source = {"/caf\xe9", "/lora"}}});
  CHECK(order.spec.source.folder == "/caf\xe9");
  CHECK(order.spec.source.adapter == "/lora");
}

// msgpack by hand: 0x9N is an array, 0x8N a map and 0xaN a string, each of length N.

TEST_CASE("the layout of a frame is fixed") {
  CHECK(encode(receipt{5}) == bytes("\x93\x01\xa7receipt\x81\xaa\x62ytes_read\x05"));
}

TEST_CASE("a frame of a later release is read as far as it is known") {
  const auto with_new_field =
      decode_from_worker(bytes("\x93\x01\xa7receipt\x82\xa3new\x92\x01\x80\xaa\x62ytes_read\x05"));
  CHECK(std::get<receipt>(with_new_field.value()).bytes_read == 5);
  const auto without_fields = decode_from_worker(bytes("\x93\x01\xa7receipt\x80"));
  CHECK(std::get<receipt>(without_fields.value()).bytes_read == 0);
  CHECK_FALSE(decode_from_worker(bytes("\x93\x01\xa3new\x80")));
  CHECK_THROWS_WITH(decode_from_worker(bytes("\x93\x02\xa7receipt\x80")),
                    Catch::Contains("version 2"));
}

TEST_CASE("a garbled frame is an error") {
  const std::string_view text =
      GENERATE(""sv, "\x01"sv, "\x92\x01\xa5hello"sv, "\xdd\xff\xff\xff\xff"sv,
               "\x93\x01\xa7receipt\x81\xaa\x62ytes_read\xff"sv);
  CHECK_THROWS_AS(decode_from_worker(bytes(text)), wire_error);
  CHECK_THROWS_AS(decode_from_worker(frame(100000, '\x91')), wire_error);
}

TEST_CASE("no cut or changed byte causes anything but a wire error") {
  const frame whole = encode(full_report());
  for (auto end = whole.begin(); end != whole.end(); ++end) {
    CHECK_THROWS_AS(decode_from_worker({whole.begin(), end}), wire_error);
  }
  std::mt19937 random(1);
  int refused = 0;
  for (int trial = 0; trial < 5000; ++trial) {
    frame changed = whole;
    changed[random() % changed.size()] = static_cast<char>(random());
    try {
      decode_from_worker(changed);
    } catch (const wire_error&) {
      ++refused;
    }
  }
  CHECK(refused > 0);
}

TEST_CASE("a job, its answer and the settings of its runtime arrive unchanged") {
  const std::string binary("a\0\xff"sv);
  const engine::sequence_request request{.job = engine::opaque_job{binary, 7, 99}};
  CHECK(through_the_wire(submit_sequences{{{{}, request}}}).sequences.at(0).request == request);

  const step_report report{.updates = {{.end = engine::sequence_end{engine::finish_reason::failed},
                                        .output = engine::job_output{binary, 3}}},
                           .notice = "has news"};
  CHECK(through_the_wire(report).updates == report.updates);
  CHECK(through_the_wire(report).notice == report.notice);

  const engine::replica_spec spec{
      .source = {.file = "m.gguf", .runtime = config::runtime_kind::llama_cpp, .python = "python"},
      .runtime = {config::runtime_kind::remote,
                  false,
                  9.5,
                  {"a", ""},
                  config::outside_protocol::open_inference,
                  {{"/probe", "{}"}},
                  4,
                  "url",
                  "KEY"},
      .endpoint = "chat",
      .model = "m",
      .is_cpu_only = true};
  const engine::replica_spec arrived = through_the_wire(load_model{spec}).spec;
  const auto parts = [](const engine::replica_spec& each) {
    return std::tie(each.source.file, each.source.runtime, each.source.python, each.runtime,
                    each.endpoint, each.model, each.is_cpu_only);
  };
  CHECK((parts(arrived) == parts(spec)));

  const engine::replica_facts facts{
      .runtime = config::runtime_kind::triton, .slots = 3, .counts_rows = true};
  CHECK(through_the_wire(model_loaded{facts}).facts == facts);
}

} // namespace
} // namespace troupe::transport::wire
