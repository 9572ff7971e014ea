#include "test/transport/protocols/fixtures.hpp"
#include "transport/mlflow/scoring_reply.hpp"

namespace troupe::transport {
namespace {

const engine::signature people = columns(
    {column("age", type::int32), column("name", type::text), column("tip", type::float64, false)});
const engine::signature pairs = arrays({array("X", type::float32, {any_size, 2})});

TEST_CASE("every form gives the columns in the signature's order") {
  const std::string body = GENERATE(
      as<std::string>{},
      R"({"dataframe_split":{"columns":["name","age"],"index":[5,6],"data":[["a",1],["b",2]]}})",
      R"({"dataframe_split":{"data":[[1,"a"],[2,"b"]]}})",
      R"({"dataframe_split":{"columns":[0,1],"data":[[1,"a"],[2,"b"]]}})",
      R"({"dataframe_records":[{"name":"a","age":1},{"age":2.0,"other":[],"name":"b"}]})",
      R"({"instances":[{"age":1,"name":"a"},{"age":2,"name":"b"}],"inputs":null,"params":null})",
      R"({"inputs":[{"age":1,"name":"a"},{"age":2,"name":"b"}]})",
      R"({"inputs":{"name":["a","b"]," Age":[1,2]}})", R"({"inputs":[[1,"a"],[2,"b"]]})");
  CAPTURE(body);
  CHECK(scored(body, people) == R"(columns age:int32=[1, 2] name:text=["a", "b"])");
}

TEST_CASE("single values and optional columns") {
  CHECK(scored(R"({"inputs":{"age":1,"name":"a"}})", people) ==
        R"(columns age:int32=[1] name:text=["a"])");
  CHECK(scored(R"({"inputs":{"age":[1,2],"name":"a"}})", people) ==
        R"(columns age:int32=[1, 2] name:text=["a", "a"])");
  CHECK(scored(R"({"instances":[{"age":1,"name":"a"},{"age":2,"name":"b","tip":3}]})", people) ==
        R"(columns age:int32=[1, 2] name:text=["a", "b"] tip:float64=[null, 3.0])");

  const auto texts = columns({column("text", type::text), column("text_pair", type::text, false)});
  CHECK(scored(R"({"inputs":"a"})", texts) == R"(columns text:text=["a"])");
  CHECK(scored(R"({"inputs":["a","b"]})", texts) == R"(columns text:text=["a", "b"])");
  CHECK(scored(R"({"inputs":[["a","b"]]})", texts) ==
        R"(columns text:text=["a"] text_pair:text=["b"])");
}

TEST_CASE("a signature without names goes by position, and keeps the request's names") {
  const auto model = columns({column("", type::int32), column("", type::text)});
  CHECK(scored_csv("b,a\n1,2\n", model) == R"(columns b:int32=[1] a:text=["2"])");
  CHECK_THAT(scored_csv("id,b,a\n0,1,2\n", model), Contains("3 columns, but the model takes 2"));
}

TEST_CASE("a loose name never takes another field's column") {
  const auto model = columns({column("a", type::int32, false), column("A", type::int32)});
  CHECK(scored(R"({"inputs":{"A":[1]}})", model) == "columns A:int32=[1]");
}

TEST_CASE("cells of lists and objects pass as JSON") {
  const auto model = columns({column("tags", type::json), column("n", type::int64)});
  CHECK(scored(R"({"inputs":{"tags":["a","b"],"n":1}})", model) ==
        R"(columns tags:json=[["a", "b"]] n:int64=[1])");
  CHECK(scored(R"({"inputs":[1,2]})", columns({column("x", type::json)})) ==
        "columns x:json=[[1, 2]]");
  CHECK(scored(R"({"inputs":[{"a":1},{"a":2}]})", columns({column("", type::json)})) ==
        R"(columns :json=[{"a": 1}, {"a": 2}])");
}

TEST_CASE("every form gives a model its one matrix") {
  const std::string body =
      GENERATE(as<std::string>{}, R"({"inputs":[[1,2],[3,4]]})", R"({"instances":[[1,2],[3,4]]})",
               R"({"inputs":{"X":[[1,2],[3,4]]}})", R"({"instances":[{"X":[1,2]},{"X":[3,4]}]})",
               R"({"inputs":{"a":[1,3],"b":[2,4]}})",
               R"({"dataframe_split":{"columns":["a","b"],"data":[[1,2],[3,4]]}})",
               R"({"dataframe_records":[{"a":1,"b":2},{"b":4,"a":3}]})",
               R"({"dataframe_records":[{"id":7,"X":[1,2]},{"id":8,"X":[3,4]}]})");
  CAPTURE(body);
  CHECK(scored(body, pairs) == "arrays X:float32=[[1.0, 2.0], [3.0, 4.0]]");
}

TEST_CASE("arrays get the signature's shapes") {
  const auto model =
      arrays({array("a", type::text, {any_size, 1}), array("b", type::int64, {any_size})});
  for (const char* body :
       {R"({"inputs":{"b":[1],"a":[["x"]]}})", R"({"inputs":{"b":[1],"a":["x"]}})",
        R"({"inputs":{"b":1,"a":"x"}})", R"({"dataframe_records":[{"b":1,"a":"x"}]})"}) {
    CHECK(scored(body, model) == R"(arrays a:text=[["x"]] b:int64=[1])");
  }
  CHECK(scored(R"({"dataframe_split":{"data":[[1,2,3,4]]}})",
               arrays({array("", type::uint8, {any_size, 2, 2})})) ==
        "arrays :uint8=[[[1, 2], [3, 4]]]");
  CHECK(scored(R"({"inputs":[[1,null]]})", pairs) == "arrays X:float32=[[1.0, NaN]]");
  CHECK_THAT(scored(R"({"inputs":[[1]]})", model), Contains(R"(with the keys "a", "b")"));
  CHECK_THAT(scored(R"({"inputs":{"a":["x"],"b":[null]}})", model),
             Contains(R"(Input "b" at [0]: the value is missing)"));
}

TEST_CASE("without a signature, data are what pandas and NumPy make of them") {
  CHECK(scored(R"({"inputs":[[1,2],[3,4]]})") == "arrays :int64=[[1, 2], [3, 4]]");
  CHECK(scored(R"({"inputs":{"a":[1,2.5],"b":"x"}})") ==
        R"(arrays a:float64=[1.0, 2.5] b:text="x")");
  CHECK(scored(R"({"instances":[{"a":[1,2]},{"a":[3,4]}]})") == "arrays a:int64=[[1, 2], [3, 4]]");
  CHECK(scored(R"({"inputs":[{"a":1}]})") == R"(document :json=[{"a": 1}])");
  CHECK(scored(R"({"inputs":[[1],[2,3]]})") == "document :json=[[1], [2, 3]]");
  CHECK(scored(R"({"dataframe_split":{"data":[[1,"007",1,true],[null,"8","a",false]]}})") ==
        R"(columns :float64=[1.0, null] :text=["007", "8"] :json=[1, "a"] :boolean=[true, false])");
}

TEST_CASE("a model with a type hint gets its list untouched") {
  const engine::signature hinted{
      .inputs = engine::data_spec{data_layout::list, {column("", type::json)}}};
  CHECK(scored(R"({"inputs":[{"a":1},null,"b"]})", hinted) ==
        R"(list :json=[{"a": 1}, null, "b"])");
  CHECK_THAT(scored(R"({"inputs":"b"})", hinted), Contains("must be a list"));
  CHECK_THAT(scored(R"({"instances":["b"]})", hinted), Contains("type hint"));
  CHECK_THAT(scored_csv("a\n1\n", hinted), Contains("type hint"));
}

TEST_CASE("params are typed and ordered, so that equal ones are equal text") {
  engine::signature model = pairs;
  model.params = {{.name = "scale", .type = type::float32}, column("stop", type::text)};
  const auto with = [&](const std::string& params) {
    return scored(R"({"inputs":[[1,2]],"params":)" + params + "}", model);
  };
  CHECK_THAT(with(R"({"stop":["a"],"unknown":1,"scale":1e-1})"),
             Catch::EndsWith(R"(]] {"scale": 0.1, "stop": ["a"]})"));
  CHECK_THAT(with(R"({"scale":null})"), Catch::EndsWith("]]"));
  CHECK_THAT(with(R"({"scale":"big"})"), Contains(R"(Param "scale": "big" is not a number)"));
  CHECK_THAT(with(R"({"stop":"a"})"), Contains(R"(Param "stop" must be a list)"));
  CHECK_THAT(with("[1]"), Contains(R"("params" must be an object)"));
}

TEST_CASE("a chat request goes whole, less its params, and is answered bare") {
  const engine::signature model{.params = {{.name = "n", .type = type::int64}}};
  const auto decoded =
      mlflow::decode_scoring(R"({"messages":[],"n":2,"user":"u"})", "application/json", model);
  CHECK(decoded.is_bare);
  CHECK(describe(decoded.request) == R"(document :json={"messages": [], "user": "u"} {"n": 2})");
  CHECK_THAT(scored(R"({"input":[[1,2]]})", pairs), Contains("exactly one of the keys"));
}

TEST_CASE("a wrong scoring request is refused with its cause") {
  const auto [body, message] = GENERATE(table<std::string, std::string>({
      {R"({"columns":["a"],"data":[[1]]})", R"(its keys are "columns", "data")"},
      {R"([{"a":1}])", "but is a list"},
      {R"({"inputs":[[1,2]],"instances":[[1,2]]})", "exactly one"},
      {R"({"inputs":[]})", "no rows"},
      {R"({"dataframe_split":{"columns":["a","b"],"data":[]}})", "no rows"},
      {R"({"inputs":[1,2]})",
       "shape [2], but the model takes [-1, 2]; send even one row as a list"},
      {R"({"inputs":[[1,2],[3]]})", R"(Input "X" at [1]: [3] is not a list of 2 values)"},
      {R"({"inputs":[[1,2],[3,"x"]]})", R"(Input "X" at [1, 1]: "x" is not a number)"},
      {R"({"inputs":{"a":[1,2],"b":[1]}})", R"(Column "b" has 1 value, but "a" has 2)"},
      {R"({"dataframe_split":{"column":["a"],"data":[[1]]}})", R"(perhaps "columns")"},
      {R"({"dataframe_split":{"columns":["a"],"data":[[1,2]]}})", R"("columns" has 1 name)"},
      {R"({"dataframe_split":{"data":[[1,2],[3]]}})", "Row 2 has 1 value, but row 1 has 2"},
      {R"({"dataframe_records":{"a":1}})", "must be a list of rows"},
      {R"({"dataframe_records":[{"a":1,"b":2},[1,2]]})", "all rows in one form"},
      {R"({"dataframe_records":[{"a":1,"a":2}]})", R"(both named "a")"},
      {R"({"dataframe_records":[{"a":1,"b":2},{"b":1,"b":2}]})", R"(Row 2 has the key "b" twice)"},
  }));
  CHECK_THAT(scored(body, pairs), Catch::StartsWith("400") && Contains(message));
}

TEST_CASE("a small request cannot make a huge table") {
  std::string sparse = R"({"dataframe_records":[{})";
  std::string repeated = R"({"inputs":{"name":")" + std::string(100'000, 'x') + R"(","age":[0)";
  for (int row = 0; row < 20'000; ++row) {
    sparse += R"(,{")" + std::to_string(row) + R"(":1})";
    repeated += ",0";
  }
  CHECK_THAT(scored(sparse + "]}"), Contains("limit of 8388608 cells"));
  CHECK_THAT(scored(repeated + "]}}", people), Contains(R"(Column "name" must be a list)"));
}

TEST_CASE("the content type picks the format") {
  CHECK(scored("1,2", pairs, "Text/CSV ; charset=utf-8") == "arrays X:float32=[[1.0, 2.0]]");
  CHECK_THROWS_AS(scored("{}", pairs, "application/x-www-form-urlencoded"), http::protocol_error);
}

TEST_CASE("replies are spelled as MLflow spells them") {
  const auto reply = [](data_layout layout, std::vector<engine::tensor> outputs) {
    return mlflow::encode_scoring({layout, std::move(outputs)}).body;
  };
  const engine::tensor scores = numbers("", type::float32, {2, 1}, {0.1F, 1.0F});
  engine::tensor labels = strings("label", type::text, {"é", ""});
  labels.gaps = {1};
  CHECK(reply(data_layout::arrays, {scores}) ==
        R"({"predictions": [[0.10000000149011612], [1.0]]})");
  CHECK(reply(data_layout::arrays, {labels}) == R"({"predictions": {"label": ["\u00e9", null]}})");
  CHECK(reply(data_layout::list, {labels}) == R"({"predictions": ["\u00e9", null]})");
  CHECK(reply(data_layout::columns, {numbers<std::int8_t>("", type::int8, {2}, {-1, 2}), labels}) ==
        R"({"predictions": [{"0": -1, "label": "\u00e9"}, {"0": 2, "label": null}]})");
  CHECK(reply(data_layout::list, {strings("", type::bytes, {std::string(58, '\0')})}) ==
        R"({"predictions": [")" + std::string(76, 'A') + R"(\nAA==\n"]})");
  const engine::prediction document{data_layout::document, {strings("", type::json, {"{}"})}};
  CHECK(mlflow::encode_scoring(document).body == R"({"predictions": {}})");
  CHECK(mlflow::encode_scoring(document, true).body == "{}");
  CHECK(mlflow::error_body(http::status::bad_request, "a \"b\"") ==
        R"({"error_code": "BAD_REQUEST", "message": "a \"b\""})");
}

} // namespace
} // namespace troupe::transport
