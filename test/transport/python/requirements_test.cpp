#include "transport/python/requirements.hpp"

#include <catch2/catch.hpp>

#include "test/support/models.hpp"

namespace troupe::transport {
namespace {

using lines = std::vector<std::string>;

class model_folder : public test::temporary_folder {
public:
  void add(const char* name, const std::string& text) const {
    std::filesystem::create_directories((path() / name).parent_path());
    write(name, text);
  }

  [[nodiscard]] requirement_set gather(lines requirements, lines for_building = {}) const {
    return gather_requirements({"", std::move(requirements), path(), std::move(for_building)});
  }
};

TEST_CASE("included files are spelled out as pip reads them") {
  const model_folder model;
  model.add("requirements.txt",
            "\xEF\xBB\xBF# Saved on Windows\r\nmlflow==3.1  # why\r\n\r\n"
            "-rmore/extra.txt\r\n--constraint=pins.txt\r\nlast");
  model.add("more/extra.txt",
            "six==1.16 \\\n  --hash=sha256:ab\n-r ../requirements.txt\n"
            "git+https://example.test/a@main#egg=a\n");
  model.add("pins.txt", "numpy<2\n");
  const requirement_set set = model.gather({"-r requirements.txt"});
  CHECK(set.requirements == lines{"mlflow==3.1", "six==1.16  --hash=sha256:ab",
                                  "git+https://example.test/a@main#egg=a", "last"});
  CHECK(set.constraints == lines{"numpy<2"});
}

TEST_CASE("local packages are named by URL") {
  const model_folder model;
  model.add("my wheels/ML_flow-1.0+cpu-py3-none-any.whl", "");
  model.add("code/pyproject.toml", "");
  const std::string url = "file://" + model.path().native();
  const requirement_set set =
      model.gather({"my wheels/ML_flow-1.0+cpu-py3-none-any.whl; os_name == 'posix'", "-e ./code",
                    "tool[fast] @ ./code", "-f my wheels"});
  CHECK(set.requirements ==
        lines{url + "/my%20wheels/ML_flow-1.0+cpu-py3-none-any.whl ; os_name == 'posix'",
              url + "/code", "tool[fast] @" + url + "/code",
              "--find-links " + url + "/my%20wheels"});
  CHECK(set.names("ml-flow"));
  CHECK(set.names("tool"));
  CHECK_FALSE(set.names("ml"));
}

TEST_CASE("a missing file is named") {
  const std::string line = GENERATE("-r lost.txt", "-c lost.txt", "wheels/lost.whl", "-f lost");
  CHECK_THROWS_WITH(model_folder().gather({line}),
                    Catch::Contains("lost") && Catch::Contains("copy the model's whole folder"));
}

TEST_CASE("the fingerprint follows contents, and neither places nor comments") {
  const auto fingerprint = [](const std::string& requirements, const std::string& wheel) {
    const model_folder model;
    model.add("requirements.txt", requirements + "\nours-1-py3-none-any.whl");
    model.add("ours-1-py3-none-any.whl", wheel);
    model.add("six.txt", "six");
    return model.gather({"-r requirements.txt"}).fingerprint;
  };
  const std::string usual = fingerprint("six", "code");
  CHECK(fingerprint("# All of it\n-r six.txt", "code") == usual);
  CHECK(fingerprint("six", "other code") != usual);
  CHECK(fingerprint("six<2", "code") != usual);
  CHECK(fingerprint("-c six.txt", "code") != usual);
  CHECK(fingerprint("--no-deps\nsix", "code") != usual);
}

TEST_CASE("build requirements yield to the model's own, and need no index of their own") {
  const model_folder model;
  model.add("a-1-py3-none-any.whl", "");
  const lines old{"setuptools==65"};
  CHECK(model.gather({"six"}, old).requirements == lines{"six", "setuptools==65"});
  CHECK(model.gather({"SetupTools>70"}, old).requirements == lines{"SetupTools>70"});
  CHECK_FALSE(model.gather({"a-1-py3-none-any.whl"}, old).names("setuptools"));
  CHECK_FALSE(model.gather({"--no-index", "-f .", "a"}, old).names("setuptools"));
}

TEST_CASE("only the label of a local version is dropped") {
  requirement_set set{
      .requirements = {"torch==2.1.0+cpu ; os_name == 'posix'", "six==1.16",
                       "a @ git+https://example.test/a?b==c+d", "b==1; platform_release == '6+'"},
      .constraints = {"torchvision==0.16+cu121"}};
  CHECK(set.drop_local_versions() == lines{"torch==2.1.0+cpu", "torchvision==0.16+cu121"});
  CHECK(set.requirements == lines{"torch==2.1.0 ; os_name == 'posix'", "six==1.16",
                                  "a @ git+https://example.test/a?b==c+d",
                                  "b==1; platform_release == '6+'"});
  CHECK(set.constraints == lines{"torchvision==0.16"});
}

} // namespace
} // namespace troupe::transport
