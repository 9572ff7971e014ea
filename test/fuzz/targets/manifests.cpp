#include "engine/mlflow/saved_signature.hpp"
#include "engine/text/tokenizer/bert_vocabulary.hpp"
#include "engine/types/invariant.hpp"
#include "engine/types/model_source.hpp"
#include "test/fuzz/targets/target.hpp"
#include "transport/hub/snapshot_offer.hpp"
#include "transport/sources/inventory.hpp"

namespace troupe::fuzz {
namespace {

/// A peer chooses the name, and the file is then written under it.
void expect_contained(const std::filesystem::path& name) {
  invariant(name.is_relative() && std::ranges::count(name, "..") == 0,
            "a name stays in its folder");
}

void read_inventory(const std::string& text) {
  const transport::inventory model = transport::parse_inventory(text);
  expect_contained(model.entry);
  for (const transport::inventory_item& item : model.items) {
    expect_contained(item.name);
  }
}

void read_offer(const std::string& text) {
  const transport::snapshot_offer offer = transport::parse_snapshot_offer(text);
  for (const transport::remote_file& file : offer.files) {
    expect_contained(file.name);
  }
  std::ranges::for_each(offer.absent, expect_contained);
}

void read_mlmodel(const std::string& text) {
  engine::read_saved_signature(engine::yaml_value(as_file("MLmodel", text)));
}

void read_vocabulary(const std::string& text) {
  as_file("config.json", R"({"model_type": "bert"})");
  engine::describe_bert_tokenizer(as_file("vocab.txt", text).parent_path());
}

constexpr reader manifest_readers[] = {
    {read_inventory,
     "entry a/b.onnx\n"
     "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef 12 1 a/b.onnx\n"},
    {read_offer,
     "commit 0123456789abcdef0123456789abcdef01234567\n"
     "file 0123456789abcdef0123456789abcdef01234567 12 a/b.json\nabsent c.json\nlisted d\n"},
    {read_mlmodel, R"(signature:
  inputs: '[{"type": "double", "name": 2024, "required": false}, {"type": "array", "name": "b"}]'
  outputs: '[{"type": "tensor", "tensor-spec": {"dtype": "str160", "shape": [-1, 2]}}]'
  params: '[{"name": "p", "type": "float", "default": NaN, "shape": null}]'
)"},
    {read_vocabulary, "[PAD]\n[UNK]\r\n[CLS]\n[SEP]\n[MASK]\né\n##a"},
};

bool feed_manifests(std::string_view bytes) {
  return feed_one_of<engine::model_error>(manifest_readers, bytes);
}

} // namespace

constinit const target manifests{"manifests", feed_manifests,
                                 [] { return examples_of(manifest_readers); }};

} // namespace troupe::fuzz
