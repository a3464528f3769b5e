#include "rf/Runtime/CommandLine.h"

#include "Bytes.h"
#include "Text.h"
#include "rf/Version.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <iostream>
#include <set>

namespace rf::runtime {

const char *const kCommandLineHelp = R"(Inputs, in any mix:
  FILE.npz, FILE.safetensors   arrays by their names
  KEY=FILE.npy                 one array; lengths have keys such as data:size1
  KEY=[[1,2],[3,nan]]          one array, written out
Options:
  -o FILE.npz|FILE.safetensors write all results; without -o they are printed
  -o [KEY=]FILE.npy            write one result; may be repeated
  --weights FILE.safetensors   default: the program's name with that ending
  --threads N                  default: OMP_NUM_THREADS, or all cores
  --time N                     run N more times and print the median time
  --version                    show the release of rf-mlir
  -h, --help                   show this, with the program's inputs and outputs
)";

constexpr const char *kProfileHelp = R"(Profiles:
  --profile                    run once more, or N times, and print each kernel's time
  --trace FILE.json            the same, and write a trace for Perfetto
)";

namespace {
struct Options {
  std::vector<std::string> inputs, outputs;
  Path weights, trace;
  int threads = 0, timedRuns = 0;
  bool wantsHelp = false, wantsVersion = false, wantsProfile = false;
};

int parseCount(const std::string &option, std::string_view text) {
  int count = 0;
  auto [end, failure] = std::from_chars(text.begin(), text.end(), count);
  if (failure != std::errc() || end != text.end() || count < 1)
    throw Error(option, " needs a positive integer, not '", text, "'");
  return count;
}

Options parseOptions(std::span<const std::string> words) {
  Options options;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string &word = words[i];
    std::string name = word.substr(0, word.find('='));
    auto value = [&] {
      if (name == word && ++i == words.size())
        throw Error(name, " needs a value");
      return name == word ? words[i] : word.substr(name.size() + 1);
    };
    if (!word.starts_with('-'))
      options.inputs.push_back(word);
    else if (name == "-o")
      options.outputs.push_back(value());
    else if (name == "--weights")
      options.weights = value();
    else if (name == "--threads")
      options.threads = parseCount(name, value());
    else if (name == "--time")
      options.timedRuns = parseCount(name, value());
    else if (word == "--profile")
      options.wantsProfile = true;
    else if (name == "--trace")
      options.trace = value();
    else if (word == "--version")
      options.wantsVersion = true;
    else if (name == "-h" || name == "--help")
      options.wantsHelp = true;
    else
      throw Error("unknown option ", word, "; see --help");
  }
  options.wantsProfile |= !options.trace.empty();
  return options;
}

void printHelp(const Signature &signature, bool hasKernels) {
  std::cout << kCommandLineHelp << (hasKernels ? kProfileHelp : "") << "The program's inputs:\n";
  for (const ListedKey &key : signature.listInputs())
    std::cout << "  " << signature.describeKey(key) << "\n";
  std::cout << "Its outputs:\n";
  for (const ListedKey &key : signature.listOutputs())
    std::cout << "  " << signature.describeKey(key) << "\n";
}

bool isArchive(std::string_view word) {
  return word.ends_with(".npz") || word.ends_with(".safetensors");
}

/// Splits `KEY=VALUE`. A word without a key stands for the program's only tensor.
std::pair<size_t, std::string> splitKey(const std::string &word, const std::vector<Key> &keys) {
  std::string names;
  std::vector<size_t> tensors;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (word.starts_with(keys[i].name + "="))
      return {i, word.substr(keys[i].name.size() + 1)};
    names += (i > 0 ? ", " : "") + keys[i].name;
    if (!keys[i].isSize)
      tensors.push_back(i);
  }
  if (tensors.size() == 1 && word.ends_with(".npy") && !word.contains('='))
    return {tensors[0], word};
  throw Error("'", word,
              "' is neither a .npz or .safetensors file nor KEY=... with one of the keys ", names);
}

Arguments readInputs(const std::vector<std::string> &words, const Signature &signature) {
  Arguments arguments(signature.inputKeys.size());
  auto set = [&](size_t key, Array array) {
    if (arguments[key])
      throw Error("input '", signature.inputKeys[key].name, "' is given twice");
    arguments[key] = std::move(array);
  };
  auto isWanted = [&](const std::string &name) { return signature.findInputKey(name).has_value(); };
  for (const std::string &word : words) {
    if (isArchive(word)) {
      for (auto &[name, array] :
           word.ends_with(".npz") ? readNpz(word, isWanted) : readSafetensors(word, isWanted))
        if (std::optional<size_t> key = signature.findInputKey(name))
          set(*key, std::move(array));
      continue;
    }
    auto [key, value] = splitKey(word, signature.inputKeys);
    set(key, value.ends_with(".npy") ? readNpy(value)
                                     : withPlace("input '" + signature.inputKeys[key].name + "'",
                                                 [&] { return parseArray(value); }));
  }
  return arguments;
}

void writeOutputs(OutputFiles &files, const std::vector<std::string> &words,
                  const Signature &signature, const std::vector<Array> &results) {
  NamedArrays named;
  for (size_t i = 0; i < results.size(); ++i)
    named.push_back({signature.outputKeys[i].name, results[i]});
  if (words.empty())
    for (const auto &[name, array] : named) {
      printArray(std::cout << name << " = ", array);
      std::cout << "\n";
    }
  if (!std::cout.flush())
    throw Error("cannot write to the standard output");

  for (const std::string &word : words) {
    if (isArchive(word)) {
      (word.ends_with(".npz") ? writeNpz : writeSafetensors)(files, word, named);
      continue;
    }
    auto [key, path] = splitKey(word, signature.outputKeys);
    if (!path.ends_with(".npy"))
      throw Error("-o ", word, ": a single result goes to a .npy file");
    writeNpy(files, path, results[key]);
  }
}

void printTime(const Runner &run, const Arguments &arguments, int count) {
  std::vector<double> times(count);
  for (double &time : times) {
    auto start = std::chrono::steady_clock::now();
    run(arguments);
    time =
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  }
  std::ranges::sort(times);
  std::cerr << "median of " << count << " runs: " << times[count / 2] << " ms\n";
}
} // namespace

std::vector<Array> loadWeights(const Signature &signature, const Path &path) {
  std::set<std::string> names;
  for (const TensorSpec &input : signature.inputs)
    if (input.isWeight)
      names.insert(input.name);
  NamedArrays arrays;
  if (!names.empty())
    arrays = withPlace("cannot read the weights", [&] {
      return readSafetensors(path, [&](const std::string &name) { return names.contains(name); });
    });
  return withPlace(path, [&] { return bindWeights(signature, arrays); });
}

void runFromCommandLine(std::span<const std::string> words, const Signature &signature,
                        const Path &defaultWeights, const RunnerFactory &makeRunner,
                        const std::function<void(KernelObserver)> &observe) {
  Options options = parseOptions(words);
  if (options.wantsHelp)
    return printHelp(signature, observe != nullptr);
  if (options.wantsVersion) {
    std::cout << "rf-mlir " RF_VERSION "\n";
    return;
  }
  if (options.wantsProfile && !observe)
    throw Error("only a compiled program has kernels to profile; see rf-translate");
  Runner run =
      makeRunner(loadWeights(signature, options.weights.empty() ? defaultWeights : options.weights),
                 options.threads);
  Arguments arguments = readInputs(options.inputs, signature);
  OutputFiles files;
  writeOutputs(files, options.outputs, signature, run(arguments));
  if (options.timedRuns > 0)
    printTime(run, arguments, options.timedRuns);
  if (options.wantsProfile) {
    auto profile = std::make_shared<Profile>();
    observe(std::bind_front(&Profile::add, profile));
    for (int i = 0; i < std::max(options.timedRuns, 1); ++i)
      run(arguments);
    if (!options.trace.empty())
      profile->writeTrace(files, options.trace);
    std::cerr << profile->toTable();
  }
  files.commit();
}

} // namespace rf::runtime
