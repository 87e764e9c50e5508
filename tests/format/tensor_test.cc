#include <cmath>

#include "format/files.h"

namespace triga::testing {
namespace {

ir::Tensor only_tensor(const Record& model) { return loaded(model).graphs[0].tensors[0]; }

TEST(Tensors, RefusesABufferIndexOutOfRange) {
  Record model = constant_model(DataType::kFloat32, {2});
  tensor_at(model, 0).set("buffer", 5);
  EXPECT_EQ(verdict(model), "tensor 0 'w': buffer index 5 is out of range: there are 1");
}

TEST(Tensors, RefusesAnUnknownType) {
  Record model = constant_model(DataType::kFloat32, {2});
  tensor_at(model, 0).set("type", 99);
  EXPECT_EQ(verdict(model), "tensor 0 'w': unknown tensor type 99");
}

TEST(Tensors, RefusesNegativeAndOverflowingShapes) {
  EXPECT_EQ(verdict(constant_model(DataType::kFloat32, {2, -3})),
            "tensor 0 'w': shape [2,-3] has a negative dimension");
  for (const ir::Shape& shape : {ir::Shape{65536, 65536, 65536, 65536}, {0, 1 << 30, 1 << 30}}) {
    EXPECT_THAT(verdict(constant_model(DataType::kInt8, shape)), HasSubstr("overflows"));
  }
}

TEST(Tensors, RefusesABufferThatIsTooShort) {
  const auto with_bytes = [](DataType type, size_t count) {
    Record model = constant_model(type, {5});
    set_data(model, 0, std::vector<uint8_t>(count));
    return verdict(model);
  };
  EXPECT_EQ(with_bytes(DataType::kFloat32, 19),
            "tensor 0 'w': float32[5] needs 20 bytes, but its buffer has 19");
  EXPECT_EQ(with_bytes(DataType::kFloat32, 24), "accepted");
  EXPECT_THAT(with_bytes(DataType::kInt4, 2), HasSubstr("int4[5] needs 3 bytes"));
  EXPECT_EQ(with_bytes(DataType::kInt4, 3), "accepted");
}

TEST(Tensors, ReadsFreeDimensions) {
  Record model = model_record(add_relu_model());
  tensor_at(model, 0).set_integers("shape_signature", list({2, -1}));
  EXPECT_EQ(only_tensor(model).free_dims, 0b10);
}

TEST(Tensors, MakesEveryTruthOne) {
  Record model = constant_model(DataType::kBool, {3});
  set_data<uint8_t>(model, 0, {0, 1, 200});
  EXPECT_THAT(values_of<uint8_t>(only_tensor(model)), ElementsAre(0, 1, 1));
}

TEST(Tensors, TwinsShareOneConstant) {
  Record model = constant_model(DataType::kFloat32, {2});
  set_data<float>(model, 0, {1, 2});
  std::vector<Record>& tensors = main_graph(model).edit("tensors");
  tensors.resize(3, Record(tensors[0]));
  tensors[2].set_integers("shape", list({1, 2}));
  const ir::Graph graph = loaded(model).graphs[0];
  EXPECT_EQ(graph.tensors[0].constant.identity(), graph.tensors[1].constant.identity());
  EXPECT_NE(graph.tensors[0].constant.identity(), graph.tensors[2].constant.identity());
}

TEST(Tensors, UnpacksGgmlBlocks) {
  const auto unpacked = [](int64_t type, std::vector<uint8_t> block, size_t size) {
    Record model = constant_model(DataType::kFloat32, {1, 32}, Dialect::kCircle);
    tensor_at(model, 0).set("type", type);
    block.resize(size);
    set_data(model, 0, block);
    return values_of<float>(only_tensor(model));
  };
  const std::vector<float> q4 = unpacked(-2, {0x00, 0x40, 0xf3}, 18);  // A scale of 2.
  EXPECT_THAT((std::vector{q4[0], q4[1], q4[16]}), ElementsAre(-10, -16, 14));
  const std::vector<float> q4_1 = unpacked(-3, {0x00, 0x40, 0x00, 0x3c, 0xf3}, 20);
  EXPECT_THAT((std::vector{q4_1[0], q4_1[1], q4_1[16]}), ElementsAre(7, 1, 31));
  EXPECT_EQ(unpacked(-4, {0x00, 0x40, 0xfd}, 34)[0], -6);
  EXPECT_THAT(message_of([&] { unpacked(-4, {}, 33); }), HasSubstr("not the GGML_Q8_0 blocks"));
}

Record quantized_model(const ir::Shape& shape, const ir::Quantization& quantization,
                       Dialect dialect = Dialect::kTflite) {
  GraphBuilder builder;
  const ir::TensorId weights = builder.random_constant(shape, DataType::kInt8);
  builder.graph().tensors[weights].quantization = quantization;
  return model_record({{builder.finish({weights})}}, dialect);
}

TEST(Quantization, RefusesAScaleThatIsNegativeOrNotFinite) {
  for (const float scale : {-1.0f, INFINITY, NAN}) {
    EXPECT_THAT(verdict(quantized_model({2}, {{1, scale}, {0, 0}})),
                HasSubstr("a scale must be finite and not negative"));
  }
}

TEST(Quantization, RefusesWrongCountsAndAxes) {
  EXPECT_THAT(verdict(quantized_model({3, 2}, {{1, 1}, {0, 0}, 0})),
              HasSubstr("2 scales do not match axis 0 of shape [3,2]"));
  EXPECT_THAT(verdict(quantized_model({3, 2}, {{1, 1}, {0, 0}, 2})),
              HasSubstr("quantized_dimension 2 is not an axis of shape [3,2]"));
  EXPECT_THAT(verdict(quantized_model({3}, {{1, 1, 1}, {0, 0}})),
              HasSubstr("2 zero points do not match 3 scales"));
  EXPECT_THAT(verdict(quantized_model({3}, {{1}, {128}})),
              HasSubstr("zero point 128 is outside the range of int8"));
}

TEST(Quantization, RefusesAQuantizedOperatorWithoutParameters) {
  ir::Module module = add_relu_model();
  module.graphs[0].ops[1].kind = ir::OpKind::kQuantize;
  module.graphs[0].tensors[3].type = DataType::kInt8;
  EXPECT_THAT(verdict(module),
              AllOf(HasSubstr("QUANTIZE"), HasSubstr("no quantization parameters")));
}

TEST(Quantization, AcceptsTheWeightsAxisOnABiasAndOneZeroPointForAll) {
  const ir::Quantization read = only_tensor(quantized_model({2}, {{1, 2}, {5}, 3})).quantization;
  EXPECT_EQ(read, (ir::Quantization{{1, 2}, {5, 5}, 0}));
}

TEST(Quantization, ReadsBlockwiseScalesInBothDialects) {
  const ir::Quantization blocks{{1, 2, 3, 4}, {0, 1, 0, -1}, 0, 2};
  for (const Dialect dialect : {Dialect::kTflite, Dialect::kCircle}) {
    EXPECT_EQ(only_tensor(quantized_model({2, 4}, blocks, dialect)).quantization, blocks);
  }
  EXPECT_THAT(verdict(quantized_model({3, 4}, blocks)), HasSubstr("6 blocks do not match scales"));
  EXPECT_THAT(verdict(quantized_model({2, 3}, blocks)), HasSubstr("block size 2 does not divide"));
}

/// A 4x4 matrix in 2x2 blocks, of which the upper right and the lower left are stored.
class Sparsity : public ::testing::Test {
 protected:
  Sparsity() {
    Record sparsity(Dialect::kTflite, "SparsityParameters");
    sparsity.set_integers("traversal_order", list({0, 1, 2, 3}))
        .set_integers("block_map", list({0, 1}));
    sparsity.edit("dim_metadata")
        .resize(4, Record(Dialect::kTflite, "DimensionMetadata").set("dense_size", 2));
    tensor_at(model_, 0).set_child("sparsity", sparsity);
    compress(list({0, 1, 2}), list({1, 0}));
    set_data<float>(model_, 0, {1, 2, 3, 4, 5, 6, 7, 8});
  }

  Record& sparsity() { return tensor_at(model_, 0).edit("sparsity")[0]; }

  void compress(const std::vector<int64_t>& segments, const std::vector<int64_t>& indices) {
    sparsity()
        .edit("dim_metadata")[1]
        .set("format", 1)
        .set_child("array_segments",
                   Record(Dialect::kTflite, "Uint8Vector").set_integers("values", segments))
        .set_child("array_indices",
                   Record(Dialect::kTflite, "Int32Vector").set_integers("values", indices));
  }

  Record model_ = constant_model(DataType::kFloat32, {4, 4});
};

TEST_F(Sparsity, ArrivesDense) {
  EXPECT_EQ(values_of<float>(only_tensor(model_)),
            (std::vector<float>{0, 0, 1, 2, 0, 0, 3, 4, 5, 6, 0, 0, 7, 8, 0, 0}));
}

TEST_F(Sparsity, FollowsTheTraversalOrder) {
  sparsity().set_integers("traversal_order", list({1, 0, 3, 2}));
  EXPECT_EQ(values_of<float>(only_tensor(model_)),
            (std::vector<float>{0, 0, 5, 7, 0, 0, 6, 8, 1, 3, 0, 0, 2, 4, 0, 0}));
}

TEST_F(Sparsity, UnpacksNibbles) {
  tensor_at(model_, 0).set("type", 17);
  set_data<uint8_t>(model_, 0, {0x21, 0x43, 0x65, 0x87});
  EXPECT_THAT(values_of<uint8_t>(only_tensor(model_)),
              ElementsAre(0, 0x21, 0, 0x43, 0x65, 0, 0x87, 0));
}

TEST_F(Sparsity, RefusesBadIndicesAndSegments) {
  compress(list({0, 1, 2}), list({2, 0}));
  EXPECT_EQ(verdict(model_), "tensor 0 'w': sparsity: index 2 is outside a dimension of 2");
  compress(list({0, 1, 2}), list({1, -1}));
  EXPECT_THAT(verdict(model_), HasSubstr("index -1 is outside"));
  for (const auto& segments : {list({0, 3, 2}), list({0, 2}), list({0, 1, 1}), list({1, 1, 2})}) {
    compress(segments, list({1, 0}));
    EXPECT_THAT(verdict(model_),
                HasSubstr("array_segments does not divide 2 indices among 2 rows"));
  }
}

TEST_F(Sparsity, RefusesWhatDoesNotFitTheShapeOrBuffer) {
  set_data<float>(model_, 0, {1, 2, 3});
  EXPECT_THAT(verdict(model_), HasSubstr("8 stored values of float32 do not match a buffer of 12"));
  sparsity().edit("dim_metadata")[0].set("dense_size", 4);
  EXPECT_THAT(verdict(model_), HasSubstr("dense_size 4 of dimension 0 should be 2"));
  sparsity().edit("dim_metadata")[3].set("dense_size", 3);
  EXPECT_THAT(verdict(model_), HasSubstr("blocks of 3 do not divide axis 1"));
  sparsity().set_integers("traversal_order", list({0, 1, 2, 2}));
  EXPECT_THAT(verdict(model_), HasSubstr("traversal_order is not a permutation"));
  sparsity().clear("block_map");
  EXPECT_THAT(verdict(model_), HasSubstr("4 dimensions do not match rank 2"));
}

}  // namespace
}  // namespace triga::testing
