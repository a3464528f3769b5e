#include "rf/Runtime/Files.h"
#include "Support.h"

#include <fstream>

namespace rf::runtime {
namespace {
using enum DType;
namespace fs = std::filesystem;

bool everything(const std::string &) { return true; }

class Files : public testing::Test {
protected:
  void SetUp() override {
    std::string pattern = testing::TempDir() + "rf-XXXXXX";
    ASSERT_NE(mkdtemp(pattern.data()), nullptr);
    folder = pattern;
  }
  void TearDown() override { fs::remove_all(folder); }

  Path put(const std::string &name, std::string_view content) const {
    std::ofstream(folder / name, std::ios::binary) << content;
    return folder / name;
  }

  template <typename Content>
  Path save(void (*write)(OutputFiles &, const Path &, const Content &), const std::string &name,
            const std::type_identity_t<Content> &content) const {
    OutputFiles files;
    write(files, folder / name, content);
    files.commit();
    return folder / name;
  }

  static std::string contentOf(const Path &path) { return concat(std::ifstream(path).rdbuf()); }

  size_t countFiles() const {
    return std::distance(fs::directory_iterator(folder), fs::directory_iterator());
  }

  Path folder;
  NamedArrays sample{{"data", makeArray(Float16, {3}, {1, 2.5, -3})},
                     {"data:size1", makeArray(Int64, {}, {7})},
                     {"empty", makeArray(Float32, {0, 4}, {})}};
};

void expectSame(const Array &actual, const Array &expected) {
  EXPECT_EQ(actual.dtype, expected.dtype);
  EXPECT_EQ(actual.shape, expected.shape);
  EXPECT_EQ(valuesOf(actual), valuesOf(expected));
  EXPECT_TRUE(actual.isPlain());
}

void expectSame(const NamedArrays &actual, const NamedArrays &expected) {
  ASSERT_EQ(actual.size(), expected.size());
  for (size_t i = 0; i < actual.size(); ++i) {
    EXPECT_EQ(actual[i].name, expected[i].name);
    expectSame(actual[i].array, expected[i].array);
  }
}

TEST_F(Files, NpyKeepsEveryNumPyDType) {
  for (const DTypeInfo &type : allDTypes())
    if (Array array = makeArray(type.dtype, {2, 2}, {0, 1, 1, 0}); type.dtype != BFloat16)
      expectSame(readNpy(save(writeNpy, "a.npy", array)), array);
}

TEST_F(Files, NpzKeepsNamesScalarsAndEmptyArrays) {
  expectSame(readNpz(save(writeNpz, "a.npz", sample), everything), sample);
}

TEST_F(Files, SafetensorsKeepsNamesScalarsAndEmptyArrays) {
  expectSame(readSafetensors(save(writeSafetensors, "a.safetensors", sample), everything), sample);
}

TEST_F(Files, ReadersSkipUnwantedArrays) {
  auto isData = [](const std::string &name) { return name == "data"; };
  expectSame(readNpz(save(writeNpz, "a.npz", sample), isData), {sample[0]});
  expectSame(readSafetensors(save(writeSafetensors, "a.st", sample), isData), {sample[0]});
}

TEST_F(Files, EveryTruncationIsAnError) {
  auto check = [&](const Path &whole, const std::function<void(const Path &)> &read,
                   size_t spareBytes = 0) {
    std::string content = contentOf(whole);
    for (size_t size = 0; size + spareBytes < content.size(); ++size) {
      Path part = put("part", content.substr(0, size));
      EXPECT_TRUE(errorOf([&] { read(part); }).starts_with(part.string())) << whole << size;
    }
  };
  check(save(writeNpy, "a.npy", sample[0].array), readNpy);
  // A zip file ends in three bytes that are 0 for a small archive without a comment.
  check(save(writeNpz, "a.npz", sample), [](const Path &path) { readNpz(path, everything); }, 3);
  check(save(writeSafetensors, "a.safetensors", sample),
        [](const Path &path) { readSafetensors(path, everything); });
}

TEST_F(Files, NpzWithADamagedArrayFailsItsChecksum) {
  std::string content = contentOf(save(writeNpz, "a.npz", {{"x", makeArray(UInt8, {1}, {'@'})}}));
  content.at(content.find("\n@") + 1) = '!';
  Path path = put("a.npz", content);
  EXPECT_EQ(errorOf([&] { readNpz(path, everything); }),
            path.string() + ": 'x': the entry does not match its checksum");
}

TEST_F(Files, NothingChangesBeforeTheCommit) {
  Path path = put("a.npy", "old");
  {
    OutputFiles files;
    writeNpy(files, path, sample[0].array);
    EXPECT_THROW(writeNpy(files, folder / "b.npy", Array::allocate(BFloat16, {})), Error);
  }
  EXPECT_EQ(contentOf(path), "old");
  EXPECT_EQ(countFiles(), 1U);
}

TEST_F(Files, WritingGoesThroughALink) {
  Path target = put("target.npy", "old");
  fs::create_symlink(target, folder / "link.npy");
  EXPECT_TRUE(fs::is_symlink(save(writeNpy, "link.npy", sample[0].array)));
  expectSame(readNpy(target), sample[0].array);
}

TEST_F(Files, AReplacedFileStaysPrivate) {
  constexpr fs::perms kPrivate = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(put("a.npy", "old"), kPrivate);
  EXPECT_EQ(fs::status(save(writeNpy, "a.npy", sample[0].array)).permissions(), kPrivate);
}

TEST_F(Files, AMappedArraySurvivesItsFileBeingReplaced) {
  Array mapped = readNpy(save(writeNpy, "a.npy", sample[0].array));
  save(writeNpy, "a.npy", sample[1].array);
  expectSame(mapped, sample[0].array);
}

TEST_F(Files, OneTargetIsNotWrittenTwice) {
  OutputFiles files;
  files.stage(folder / "a");
  EXPECT_TRUE(errorOf([&] { files.stage(folder / "." / "a"); }).ends_with("a twice"));
}

} // namespace
} // namespace rf::runtime
