#include <random>

#include "test/transport/protocols/fixtures.hpp"

namespace troupe::transport {
namespace {

using namespace std::string_literals;

const engine::signature houses = columns(
    {column("code", type::text), column("rooms", type::int32), column("area", type::float64)});
const engine::signature matrix = arrays({array("X", type::float64, {any_size, 3})});

TEST_CASE("a CSV file reads the same however it was saved") {
  const std::string file = GENERATE(
      as<std::string>{}, "code,rooms,area\n00731,2,1040.5\nNA,3,62\n",
      "\xEF\xBB\xBF"
      "code,rooms,area\r\n00731,2,1040.5\r\nNA,3,62",
      "code,rooms,area\r00731,2,1040.5\rNA,3,62\r\x1A",
      "code;rooms;area\n00731;2;1040,5\nNA;3;62\n",
      "code;rooms;area\n00731;2;1.040,50\nNA;3,00;62\n",
      "code;rooms;area\n00731;2;1\u202F040,5\nNA;3;62\n",
      "code;rooms;area\n00731;2;1'040.5\nNA;3;62\n",
      "code\trooms\tarea\n00731\t2\t1,040.5\nNA\t3\t62\n",
      "code|rooms|area\n00731|2|1.0405E+03\nNA|+3|62.\n",
      "sep=:\r\ncode:rooms:area\r\n00731:2:1040.5\r\nNA:3:62\r\n",
      "sep= \ncode rooms area\n\"00731\" 2 1040.5\nNA 3 62\n",
      "code,rooms,area\n00731,2.0,\"1,040.50\"\nNA,3.0,62\n",
      "code,rooms,area\n00731,2,\"1040,5\"\nNA,3,62\n",
      "\"code\",\"rooms\",\"area\"\n\"00731\",\"2\",\"1040.5\"\n\"NA\",\"3\",\"62\"\n",
      "code , rooms , area\n00731 , 2 , \"1040.5\" \nNA    , 3 , 62\n",
      "Code,ROOMS,Area\n00731,2,1040.5\nNA,3,62\n",
      "area,note,rooms,code,note\n1040.5,\"a, \"\"b\"\"\nc\",2,00731,\n62,5\" nail,3,NA,\n",
      ",code,rooms,area\n0,00731,2,1040.5\n1,NA,3,62\n",
      "\n,,\ncode,rooms,area\n\n00731,2,1040.5\n  \nNA,3,62\n,,\n,,\n\n",
      "code,rooms,area,,\n00731,2,1040.5,,\nNA,3,62,,\n",
      "code,rooms,area,\n00731,2,1040.5\nNA,3,62\n", "code,rooms,area\n00731,2,1040.5,\nNA,3,62,\n",
      "code,rooms,area\n=\"00731\",2,1040.5\n\"=\"\"NA\"\"\",3,62\n");
  CAPTURE(file);
  CHECK(scored_csv(file, houses) ==
        R"(columns code:text=["00731", "NA"] rooms:int32=[2, 3] area:float64=[1040.5, 62.0])");
}

TEST_CASE("a CSV file that cannot be trusted is refused with the place and the cause") {
  const auto [file, message] = GENERATE(table<std::string, std::string>({
      {"code,rooms,area\na,,1\n", R"(Line 2, column "rooms": the value is missing)"},
      {"code,rooms,area\n\"a\nb\",1,1\nc,2.5,1\n",
       R"(Line 4, column "rooms": "2.5" is not a whole)"},
      {"code,rooms,area\na,1,$5\n", R"(Line 2, column "area": "$5" is not a number)"},
      {"code,rooms,area\na,1,\"1,23,4\"\n", "is not a number"},
      {"code,rooms,area\na,1.23457E+15,1\n", "lost digits to a spreadsheet"},
      {"code,rooms,area\na,1,1,5\n", "Line 2 has 4 fields, but line 1 has 3; put quotes"},
      {"code,rooms,area\na,1,1\nb,1,5,\n", "Line 3 has 4 fields, but line 1 has 3"},
      {"code,rooms,area\na,1,1\nb,2\n", "Line 3 has 2 fields, but line 1 has 3"},
      {"code,rooms,area\na,1,1\n,,\nb,2,2\n", "Line 3 has no values"},
      {"code,rooms,area\na,1,1\n\"b,2,2\n", "Line 3, column 1: the quote that opens"},
      {"code,rooms,area\n\"a\"b,1,1\n", "Line 2, column 1: more follows the quote"},
      {"code,rooms,area\na,1,1\ncode,rooms,area\n", "Line 3 repeats the header"},
      {"code,rooms,area, rooms\na,1,1,2\n", R"(Columns 2 and 4 are both named "rooms")"},
      {"code,room,area\na,1,1\n", R"(needs "rooms", but the first line)"},
      {"Houses\ncode,rooms,area\na,1,1\n", "remove any title"},
      {"Houses,,\n,,\ncode,rooms,area\na,1,1\n", "remove any title"},
      {"# Houses\n# 2024\ncode,rooms,area\na,1,1\n", "remove any title"},
      {"a,1,1\nb,2,2\n", "the first line, which must name the columns"},
      {"code,rooms,area\nZ\xFCrich,1,1\n", "Line 2 is not UTF-8"},
      {"c\0o\0d\0e\0"s, "UTF-16"},
      {"PK\3\4", "workbook"},
      {"code,rooms,area\n", "no rows"},
      {"\r\n", "is empty"},
  }));
  CHECK_THAT(scored_csv(file, houses), Catch::StartsWith("400") && Contains(message));
}

TEST_CASE("other numbers in the file settle what 1.234 means") {
  const auto area_in = [](const std::string& file) {
    return scored_csv(file, columns({column("a", type::float64), column("b", type::float64)}));
  };
  CHECK_THAT(area_in("a,b\n1.234,7\n"), Contains("[1.234]"));
  CHECK_THAT(area_in("a;b\n1.234;0.5\n"), Contains("[1.234]"));
  CHECK_THAT(area_in("a;b\n1.234;0,5\n"), Contains("[1234.0]"));
  CHECK_THAT(area_in("a;b\n1,234;0,125\n"), Contains("[1.234]"));
  CHECK_THAT(area_in("a,b\n\"1,234\",0.5\n"), Contains("[1234.0]"));
  CHECK_THAT(area_in("a,b\n\"1,234\",7\n"), Contains(R"(Line 2, column "a": "1,234" may mean)"));
  CHECK_THAT(area_in("a;b\n1.234;7\n"), Contains("may mean 1.234 or 1234"));
  CHECK_THAT(area_in("a;b\n1.234;0,5\n1;0.5\n"), Contains("may mean"));
  CHECK_THAT(area_in("a;b;version\n1.234;7;1.2\n"), Contains("may mean"));
}

TEST_CASE("marks of missing values are gaps among numbers") {
  CHECK(scored_csv("n,t\nNA,NA\n#N/A,#N/A\nnull,\n1,None\n",
                   columns({column("n", type::int64, false), column("t", type::text)})) ==
        R"(columns n:int64=[null, null, null, 1] t:text=["NA", null, null, "None"])");
  CHECK(scored_csv("\"\",\"t\",\"n\"\n\"1\",NA,1\n\"2\",\"NA\",2\n",
                   columns({column("t", type::text)})) == R"(columns t:text=[null, "NA"])");
}

TEST_CASE("a single column loses no row to a blank line") {
  const engine::signature model = columns({column("x", type::float64)});
  CHECK(scored_csv("x\n1\n\"\"\n2\n\n", model) == "columns x:float64=[1.0, null, 2.0]");
  CHECK_THAT(scored_csv("x\n1\n\n2\n", model), Contains("Line 3 has no values"));
  CHECK_THAT(scored_csv("x\n1,5\n", model), Contains("Line 2 has 2 fields"));
}

TEST_CASE("a matrix is read with a header or without") {
  for (const char* file : {"a,b,c\n5.5,1,2\n3,4,5\n", "5.5,1,2\n3,4,5\n", "0,1,2\n5.5,1,2\n3,4,5\n",
                           ",0,1,2\n0,5.5,1,2\n1,3,4,5\n", "Unnamed: 0,a,b,c\n7,5.5,1,2\n8,3,4,5\n",
                           "5,5;1;2\n3;4;5\n", "\"2019\",\"2020\",\"2021\"\n5.5,1,2\n3,4,5\n",
                           "\"400\",\"410\",\"390\"\n5.5,1,2\n3,4,5\n"}) {
    CHECK(scored_csv(file, matrix) == "arrays X:float64=[[5.5, 1.0, 2.0], [3.0, 4.0, 5.0]]");
  }
  CHECK(scored_csv("0,1,2", matrix) == "arrays X:float64=[[0.0, 1.0, 2.0]]");
  CHECK(scored_csv(",TRUE,2\n", matrix) == "arrays X:float64=[[NaN, 1.0, 2.0]]");
  CHECK_THAT(scored_csv("2019,2020,2021\n1,2,3\n", matrix), Contains("may be a header or a row"));
  CHECK_THAT(scored_csv("0,1,2\n1,2,3\n", matrix), Contains("may be a header or a row"));
  CHECK(scored_csv("\"0\",\"1\",\"2\"\n1,2,3\n", matrix) == "arrays X:float64=[[1.0, 2.0, 3.0]]");
  CHECK_THAT(scored_csv("Sizes,,\na,b,c\n1,2,3\n", matrix), Contains("no title above it"));
  CHECK_THAT(scored_csv("1,2,x\n1,2,3\n", matrix), Contains("may be a header or a row"));
  CHECK_THAT(scored_csv("id,a,b,c\n1,2,3,4\n", matrix),
             Contains(R"(4 columns ("id", "a", "b", "c"), but the model takes 3)"));
}

TEST_CASE("without a signature, columns have the types that pandas gives them") {
  CHECK(scored_csv("i,g,f,b,t,w\n1,1,1.5,TRUE,a,9007199254740993\n2,,2,false,3,\n") ==
        "columns i:int64=[1, 2] g:float64=[1.0, null] f:float64=[1.5, 2.0] "
        R"(b:boolean=[true, false] t:text=["a", "3"] w:int64=[9007199254740993, null])");
  CHECK(scored_csv("f;i\n1,5;2\n") == "columns f:float64=[1.5] i:int64=[2]");
  CHECK(scored_csv("t,i\n\"1,5\",2\n") == R"(columns t:text=["1,5"] i:int64=[2])");
}

TEST_CASE("a cell may hold JSON") {
  CHECK(scored_csv("x\n\"[1,2]\"\nplain\n", columns({column("x", type::json)})) ==
        R"(columns x:json=[[1, 2], "plain"])");
  CHECK_THAT(scored_csv("x\n['a']\n", columns({column("x", type::json)})),
             Contains("is not a JSON list"));
}

TEST_CASE("a run of spaces that are delimiters is read once") {
  const std::string file = "sep= \n" + std::string(std::size_t{8} << 20U, ' ');
  CHECK_THAT(scored_csv(file, houses), Contains("more than the limit of 65536 columns"));
}

TEST_CASE("any jumble of CSV gives whole tensors or a refusal") {
  const std::vector<std::string> pieces{",", ",", ";",  "\n", "\n", "\r", "\"", " ", "=",    "1",
                                        "0", ".", "NA", "\t", "e",  "-",  "[",  "a", "sep=", "X"};
  std::mt19937 random(2);
  int accepted = 0;
  for (int round = 0; round < 10'000; ++round) {
    std::string file;
    for (unsigned count = random() % 14; count > 0; --count) {
      file += pieces[random() % pieces.size()];
    }
    CAPTURE(file);
    for (const engine::signature& model : {engine::signature{}, matrix}) {
      accepted += scored_csv(file, model).starts_with("400") ? 0 : 1;
    }
  }
  CHECK(accepted > 100);
}

} // namespace
} // namespace troupe::transport
