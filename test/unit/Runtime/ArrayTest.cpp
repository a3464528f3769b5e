#include "Support.h"

#include <cmath>

namespace rf::runtime {
namespace {
using enum DType;

TEST(DTypes, AreFoundByEachOfTheirNames) {
  for (const DTypeInfo &entry : allDTypes()) {
    EXPECT_EQ(&info(entry.dtype), &entry);
    EXPECT_EQ(findDType(entry.name), entry.dtype);
    EXPECT_EQ(findDType(entry.safetensorsName), entry.dtype);
    EXPECT_EQ(findDType(entry.kind, entry.size), entry.dtype);
  }
  EXPECT_EQ(findDType("complex64"), std::nullopt);
}

TEST(Shapes, CountTheirBytes) {
  EXPECT_EQ(countBytes({}, 4), 4U);
  EXPECT_EQ(countBytes({2, 3}, 8), 48U);
  EXPECT_EQ(countBytes({2, 0, 3}, 8), 0U);
}

TEST(Shapes, RefuseNegativeSizesAndOverflow) {
  EXPECT_EQ(errorOf([] { countBytes({2, -1}, 4); }), "an array cannot have the shape [2, -1]");
  EXPECT_THROW(countBytes({1LL << 32, 1LL << 32}, 1), Error);
  EXPECT_THROW(countBytes({0, 1LL << 32, 1LL << 32}, 1), Error);
}

TEST(Shapes, AdvanceRowMajorAndWrapAround) {
  Shape position{0, 2};
  EXPECT_TRUE(advance(position, {2, 3}));
  EXPECT_EQ(position, (Shape{1, 0}));
  position = {1, 2};
  EXPECT_FALSE(advance(position, {2, 3}));
  EXPECT_EQ(position, (Shape{0, 0}));
}

TEST(Arrays, AreAlignedToCacheLines) {
  for (int64_t size : {0, 1, 1000, 5'000'000})
    EXPECT_EQ(reinterpret_cast<uintptr_t>(Array::allocate(UInt8, {size}).data) % 64, 0U);
}

TEST(Arrays, HoldEveryInt64) {
  Values limits{INT64_MIN, INT64_MAX, INT64_MAX - 1};
  EXPECT_EQ(valuesOf(makeArray(Int64, {3}, limits)), limits);
}

TEST(Arrays, RefuseWhatAnIntegerTypeCannotHold) {
  EXPECT_FALSE(Array::allocate(Int8, {}).set(0, 128));
  EXPECT_FALSE(Array::allocate(UInt8, {}).set(0, -1));
  EXPECT_FALSE(Array::allocate(Bool, {}).set(0, 2));
  EXPECT_FALSE(Array::allocate(Int32, {}).set(0, 0.5));
  EXPECT_FALSE(Array::allocate(Int32, {}).set(0, NAN));
}

TEST(Arrays, RoundHalfTypesToEven) {
  EXPECT_EQ(valuesOf(makeArray(BFloat16, {3}, {257, 259, -INFINITY})),
            (Values{256, 260, -INFINITY}));
  EXPECT_EQ(valuesOf(makeArray(Float16, {3}, {2049, 2051, 70000})), (Values{2048, 2052, INFINITY}));
  EXPECT_TRUE(std::isnan(valuesOf(makeArray(BFloat16, {}, {NAN}))[0]));
}

TEST(Arrays, CopyStridedViewsRowMajor) {
  Array view = makeArray(Int16, {3, 2}, {1, 2, 3, 4, 5, 6});
  view.shape = {2, 3};
  view.strides = {2, 4};
  EXPECT_FALSE(view.isPlain());
  EXPECT_TRUE(view.copy().isPlain());
  EXPECT_EQ(valuesOf(view.copy()), (Values{1, 3, 5, 2, 4, 6}));
}

TEST(Arrays, CopyReversedAndBroadcastViews) {
  Array view = makeArray(Int32, {3}, {1, 2, 3});
  view.data = static_cast<int32_t *>(view.data) + 2;
  view.shape = {2, 3};
  view.strides = {0, -4};
  EXPECT_EQ(valuesOf(view.copy()), (Values{3, 2, 1, 3, 2, 1}));
}

TEST(Arrays, CopyIntoTheMachinesByteOrder) {
  Array view = makeArray(Int16, {2}, {0x0102, 0x0304});
  view.swapped = true;
  EXPECT_FALSE(view.isPlain());
  EXPECT_EQ(valuesOf(view.copy()), (Values{0x0201, 0x0403}));
}

TEST(Arrays, ArePlainWhateverTheStrideOfAnAxisOfSizeOne) {
  Array view = Array::allocate(Float32, {1, 3});
  view.strides = {999, 4};
  EXPECT_TRUE(view.isPlain());
}

TEST(Arrays, AreNotPlainIfMisaligned) {
  Array view = Array::allocate(Float32, {2});
  view.data = static_cast<char *>(view.data) + 1;
  EXPECT_FALSE(view.isPlain());
}

} // namespace
} // namespace rf::runtime
