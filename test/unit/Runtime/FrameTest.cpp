#include "rf/Runtime/Frame.h"
#include "Support.h"

namespace rf::runtime {
namespace {
using enum DType;

/// `data` is int16[batch, time, feature(1)], `other` is float32[batch, time] and `w` is a weight.
/// The program computes "kept".
constexpr const char *kSignature = R"({
  "dims": [{"name": "batch", "per": []}, {"name": "time", "per": [0]},
           {"name": "feature", "per": [], "size": 1},
           {"name": "kept", "per": [0, 1], "where": "m.py:3: "}],
  "inputs": [{"name": "data", "dtype": "int16", "dims": [0, 1, 2]},
             {"name": "other", "dtype": "float32", "dims": [0, 1]},
             {"name": "w", "dtype": "float32", "dims": [2], "weight": true}],
  "outputs": [{"name": "out", "dtype": "int16", "dims": [0, 1, 2]}],
  "messages": []})";

class Frames : public testing::Test {
protected:
  Frames() {
    at("data") = makeArray(Int16, {2, 2, 1}, {1, 2, 3, 4});
    at("data:size1") = makeArray(Int32, {2}, {2, 1});
    at("other") = makeArray(Float32, {2, 2}, {5, 6, 7, 8});
  }

  std::optional<Array> &at(std::string_view key) {
    return arguments[signature.findInputKey(key).value()];
  }

  std::string bind() {
    return errorOf([&] { frame.bind(arguments, weights); });
  }

  Signature signature{kSignature};
  Arguments arguments{signature.inputKeys.size()};
  std::vector<Array> weights = bindWeights(signature, {{"w", makeArray(Float64, {1}, {0.5})}});
  Frame frame{signature};
};

TEST_F(Frames, TakeSizesFromShapesAndLengths) {
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(frame.dims[0].extent, 2);
  EXPECT_EQ(frame.dims[1].extent, 2);
  EXPECT_EQ(frame.dims[1].lengths, (std::vector<int32_t>{2, 1}));
}

TEST_F(Frames, DoNotCopyPlainInputs) {
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(frame.inputs[0].data, at("data")->data);
}

TEST_F(Frames, ConvertWeights) {
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(frame.inputs[2].dtype, Float32);
  EXPECT_EQ(valuesOf(frame.inputs[2]), Values{0.5});
}

TEST_F(Frames, AcceptWiderPadding) {
  at("data:size1") = makeArray(Int64, {2}, {0, 1});
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(frame.dims[1].extent, 1);
}

TEST_F(Frames, AcceptLengthsUnderAnyKeyOfTheDim) {
  std::swap(at("data:size1"), at("other:size1"));
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(frame.dims[1].lengths, (std::vector<int32_t>{2, 1}));
}

TEST_F(Frames, RefuseAMissingInput) {
  at("other").reset();
  EXPECT_EQ(bind(), R"(input 'other' is missing; it should be float32["batch", "time"])");
}

TEST_F(Frames, RefuseMissingLengths) {
  at("data:size1").reset();
  EXPECT_EQ(bind(), R"(input 'data:size1' is missing; it gives the lengths of "time")");
}

TEST_F(Frames, RefuseLengthsThatDisagree) {
  at("other:size1") = makeArray(Int32, {2}, {1, 2});
  EXPECT_EQ(bind(), "the inputs 'data:size1' and 'other:size1' differ, but both give the lengths "
                    "of \"time\"");
}

TEST_F(Frames, RefuseAWrongStaticSize) {
  at("data:size2") = makeArray(Int32, {}, {3});
  EXPECT_EQ(bind(), R"(input 'data:size2' is 3, but "feature" has the size 1)");
}

TEST_F(Frames, RefuseAValidValueThatDoesNotFit) {
  at("data") = makeArray(Int64, {2, 2, 1}, {1, 2, 40000, 4});
  EXPECT_EQ(bind(), "input 'data' holds 40000 at [1, 0, 0], which does not fit into int16");
}

TEST_F(Frames, IgnorePaddingThatDoesNotFit) {
  at("data") = makeArray(Int64, {2, 2, 1}, {1, 2, 3, 40000});
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(frame.inputs[0].get({1, 0, 0}), 3);
}

TEST_F(Frames, ForgetTheLastCallsSizes) {
  ASSERT_EQ(bind(), "no error");
  at("data") = makeArray(Int16, {0, 0, 1}, {});
  at("data:size1") = makeArray(Int32, {0}, {});
  at("other") = makeArray(Float32, {0, 5}, {});
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(frame.dims[1].extent, 0);
  EXPECT_TRUE(frame.dims[1].lengths.empty());
}

TEST_F(Frames, IgnoreThePaddingOfNestedLengths) {
  ASSERT_EQ(bind(), "no error");
  frame.bindComputedDim(3, std::vector<int64_t>{1, 3, 2, -9}.data());
  EXPECT_EQ(frame.dims[3].extent, 3);
  EXPECT_EQ(frame.dims[3].lengths, (std::vector<int32_t>{1, 3, 2, 0}));
}

TEST_F(Frames, RefuseANegativeComputedLength) {
  ASSERT_EQ(bind(), "no error");
  EXPECT_EQ(errorOf([&] { frame.bindComputedDim(3, std::vector<int64_t>{1, -3, 2, 0}.data()); }),
            "m.py:3: the program gives \"kept\" the length -3 at [0, 1], which is outside "
            "[0, 2^31)");
}

TEST_F(Frames, AddTheDynamicSizesToTheResults) {
  ASSERT_EQ(bind(), "no error");
  std::vector<Array> results = frame.finish({frame.inputs[0]});
  ASSERT_EQ(results.size(), 3U);
  EXPECT_EQ(signature.outputKeys[1].name, "out:size0");
  EXPECT_EQ(valuesOf(results[1]), Values{2});
  EXPECT_EQ(signature.outputKeys[2].name, "out:size1");
  EXPECT_EQ(valuesOf(results[2]), (Values{2, 1}));
}

} // namespace
} // namespace rf::runtime
