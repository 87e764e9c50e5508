#include "format/package.h"

#include <filesystem>

#include "base/file.h"
#include "format/assembly.h"
#include "format/connections.h"
#include "format/files.h"
#include "support/temporary_folder.h"

namespace triga::testing {
namespace {

using Source = format::Assembly::Source;
constexpr int kCaller = format::Assembly::kCaller;

class Packages : public ::testing::Test {
 protected:
  Packages() {
    std::filesystem::create_directories(package_ + "/metadata");
    add_model("a.00001_npu.tflite", "x", "y", "t");
    add_model("b.tflite", "t", "x", "z");
  }

  void add_model(const std::string& file, const char* left, const char* right, const char* result) {
    ir::Module module = add_relu_model();
    module.graphs[0].tensors[0].name = left;
    module.graphs[0].tensors[1].name = right;
    module.graphs[0].tensors[3].name = result;
    write_file(package_ + "/" + file, write_model(module));
  }

  std::string with_manifest(const std::string& text) {
    write_file(package_ + "/metadata/MANIFEST", text);
    return message_of([&] {
      if (!format::read_assembly(package_)) format::load_file(package_);
    });
  }

  std::string with_edges(const std::string& edges) {
    return with_manifest(R"({"models": ["a.00001_npu.tflite", "b.tflite"], "pkg-outputs": ["1:0:0"],
        "pkg-inputs": ["0:0:1", "0:0:0"], "model-connect": [)" +
                         edges + "]}");
  }

  format::Assembly connected(const format::Connections& connections) {
    write_file(package_ + "/m.conn.json", to_json(connections));
    return format::read_assembly(package_ + "/m.conn.json").value();
  }

  TemporaryFolder folder_;
  std::string package_ = folder_.path() + "/package";
  format::Connections connections_{
      {"m.tflite", {"x", "y"}, {"z", "x"}},
      {{"b.tflite", {"x", "t"}, {"z"}}, {"a.00001_npu.tflite", {"x", "y"}, {"t"}}}};
};

TEST_F(Packages, LoadsASingleModel) {
  EXPECT_EQ(with_manifest("\xEF\xBB\xBF{\"models\": [\"./b.tflite\"]}\r\n"), "accepted");
  EXPECT_EQ(format::load_file(package_ + "/").module.graphs[0].tensors[3].name, "z");
}

TEST_F(Packages, CannotReachOutsideTheirFolder) {
  const std::string outside = folder_.path() + "/outside.tflite";
  write_file(outside, write_model(add_relu_model()));
  std::filesystem::create_symlink(outside, package_ + "/link.tflite");
  for (const std::string& file : {std::string("../outside.tflite"), std::string("link.tflite"),
                                  std::string("metadata/../../outside.tflite"), outside}) {
    EXPECT_THAT(with_manifest("{\"models\": [\"" + file + "\"]}"),
                HasSubstr("'" + file + "' lies outside the package"));
  }
  EXPECT_THAT(with_manifest(R"({"models": ["b.tflite"], "configs": ["../../x.cfg"]})"),
              HasSubstr("lies outside the package"));
}

TEST_F(Packages, TakesTheManifestsThatOneTakes) {
  for (const std::string rest : {R"("configs": [""])", R"("configs": [null,], )",
                                 R"("configs": null, "pkg-inputs": null, "model-connect": null)",
                                 "// a \" quote\n \"a\": \"\\\",]\", /* , */ "}) {
    EXPECT_EQ(with_manifest(R"(/**/{"models": ["b.tflite"], )" + rest + "}"), "accepted") << rest;
    EXPECT_TRUE(format::read_manifest(package_).configs.empty());
  }
  EXPECT_THAT(with_manifest(R"({"models": ["b.tflite"],,})"), HasSubstr("parse error"));
}

TEST_F(Packages, RefusesABrokenManifest) {
  EXPECT_THAT(message_of([&] { format::load_file(package_); }),
              HasSubstr("needs metadata/MANIFEST"));
  EXPECT_THAT(with_manifest("{\"models\": ["), HasSubstr("MANIFEST: parse error at line 1"));
  EXPECT_THAT(with_manifest("{}"), HasSubstr("key 'models' not found"));
  EXPECT_THAT(with_manifest(R"({"models": []})"), HasSubstr("'models' is empty"));
  EXPECT_THAT(with_manifest(R"({"models": [3]})"), HasSubstr("must be string"));
}

TEST_F(Packages, WiresSeveralModelsByPosition) {
  ASSERT_EQ(with_edges(R"({"from": "0:0:0", "to": ["1:0:0", "1:0:1"]})"), "accepted");
  const format::Assembly assembly = format::read_assembly(package_).value();
  EXPECT_THAT(assembly.input_names, ElementsAre("y", "x"));
  EXPECT_THAT(assembly.parts[0].inputs, ElementsAre(Source{kCaller, 1}, Source{kCaller, 0}));
  EXPECT_THAT(assembly.parts[1].inputs, ElementsAre(Source{0, 0}, Source{0, 0}));
  EXPECT_THAT(assembly.outputs, ElementsAre(Source{1, 0}));
}

TEST_F(Packages, RefusesWrongEdges) {
  EXPECT_THAT(with_edges(R"({"from": "0:0:0", "to": ["1:0:0"]})"),
              HasSubstr("nothing feeds input 1:0:1"));
  EXPECT_THAT(with_edges(R"({"from": "0:0:0", "to": ["1:0:0", "1:0:0"]})"), HasSubstr("fed twice"));
  EXPECT_THAT(with_edges(R"({"from": "1:0:0", "to": ["1:0:0"]})"), HasSubstr("a later model"));
  EXPECT_THAT(with_edges(R"({"from": "0:0:1", "to": []})"),
              HasSubstr("output index 1 is out of range"));
  EXPECT_THAT(with_edges(R"({"from": "2:0:0", "to": []})"), HasSubstr("for one of 2 models"));
  EXPECT_THAT(with_edges(R"({"from": "0:0:-1", "to": []})"),
              HasSubstr("is not model:subgraph:position"));
}

TEST_F(Packages, ConnectionFilesAreOrderedAndMatchedByName) {
  const format::Assembly assembly = connected(connections_);
  EXPECT_EQ(assembly.parts[0].label, "npu");
  EXPECT_EQ(assembly.parts[1].label, "");
  EXPECT_THAT(assembly.parts[1].inputs, ElementsAre(Source{0, 0}, Source{kCaller, 0}));
  EXPECT_THAT(assembly.outputs, ElementsAre(Source{1, 0}, Source{kCaller, 0}));
}

TEST_F(Packages, RefusesConnectionsThatDoNotJoin) {
  const auto refusal = [&] { return message_of([&] { connected(connections_); }); };
  connections_.source.outputs = {"w"};
  EXPECT_THAT(refusal(), HasSubstr("no part gives the output 'w'"));
  connections_.parts[0].inputs = {"t"};
  EXPECT_THAT(refusal(), HasSubstr("part b.tflite has 2 inputs, but 1 are listed"));
  connections_.parts[0].file = "../b.tflite";
  EXPECT_THAT(refusal(), HasSubstr("lies outside"));
  connections_.parts[1].inputs = {"x", "z"};
  EXPECT_THAT(refusal(), HasSubstr("reads 't', which nothing gives before it"));
}

TEST(ConnectionFiles, AreWrittenAsOneWritesThem) {
  const format::Connections connections{{"n.circle", {"x", "y"}, {"z"}},
                                        {{"p", {}, {"t"}}, {"q", {"t"}, {"z"}}}};
  EXPECT_EQ(to_json(connections), R"({
  "source" : {
    "file" : "n.circle",
    "inputs" : [ "x", "y" ],
    "outputs" : [ "z" ]
  },
  "parts" : [
    {
      "file" : "p",
      "inputs" : [  ],
      "outputs" : [ "t" ]
    },
    {
      "file" : "q",
      "inputs" : [ "t" ],
      "outputs" : [ "z" ]
    }
  ]
}
)");
  EXPECT_EQ(to_ini(connections),
            "[source]\nfile=n.circle\ni1=x\ni2=y\no1=z\n\n[models]\nm1=p\nm2=q\n\n"
            "[p]\nfile=p\no1=t\n\n[q]\nfile=q\ni1=t\no1=z\n\n");
}

TEST(ConnectionFiles, KeepAwkwardNames) {
  const format::Connections connections{{"m", {"a;b/c:0", "k=v"}, {"\"[é\\]"}},
                                        {{"p", {"#1"}, {"[x]"}}}};
  EXPECT_EQ(format::connections_from_json(to_json(connections)), connections);
  EXPECT_EQ(format::connections_from_ini(to_ini(connections)), connections);
}

}  // namespace
}  // namespace triga::testing
