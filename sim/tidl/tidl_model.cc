#include "sim/tidl/tidl_model.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/dumps/image.h"
#include "formats/dumps/trace_dump.h"
#include "formats/tidl/layer_check.h"
#include "sim/inputs.h"
#include "sim/tidl/lowering.h"
#include "sim/tidl/scales.h"

namespace bittrue::tidl {
namespace {

constexpr int kMostExecutionObjects = 64;

bool Exists(const Path& path) {
  std::error_code unreadable;
  return std::filesystem::exists(path, unreadable);
}

std::pair<std::string, SoftmaxRule> FindProfile(const std::string& name) {
  if (name.empty() || Lowercase(name) == "tidl") return {"tidl", SoftmaxRule::kCurrent};
  Require(Lowercase(name) == "tidl-1.0",
          "expected an arithmetic for this model (tidl, tidl-1.0), found '{}'", name);
  return {"tidl-1.0", SoftmaxRule::kVersion10};
}

std::map<int, HistoryRule> HistoryRules(const Network& network, const Config& config,
                                        const api::TidlOptions& options, bool calibrates) {
  const std::set<int> groups = Groups(network);
  const std::vector<int>& counts = options.execution_objects;
  Require(counts.size() <= 1 || (options.pipeline && counts.size() == groups.size()),
          "expected one number of execution objects, or with --pipeline one for each of the {}; "
          "found {}",
          Counted(std::ssize(groups), "group"), counts.size());
  std::map<int, HistoryRule> rules;
  for (const int group : groups) {
    const int objects = counts.empty() ? 1 : counts[rules.size() % counts.size()];
    RequireWithin(objects, "a number of execution objects", 1, kMostExecutionObjects);
    rules[group] =
        calibrates ? HistoryRule{.calibrates = true}
                   : HistoryRule{config.early_history, config.late_history, config.margin, objects};
  }
  return rules;
}

struct Recipe {
  bool rgb = false;
  double kept = 1;  // The central share of the image that is resized.
  int square = 0;   // Resize to this side and crop the centre; 0 resizes straight to the input.
  std::array<int, 3> mean{};
};

constexpr std::array<Recipe, 5> kRecipes = {{{.square = 256},
                                             {.square = 256, .mean = {104, 117, 123}},
                                             {.rgb = true, .kept = 0.875, .mean = {128, 128, 128}},
                                             {.rgb = true, .square = 32},
                                             {}}};

// The source cells that one output cell covers, each with its share.
using Footprint = std::vector<std::pair<int64_t, double>>;

// Area interpolation of the kept cells to `resized` cells, of which the central `output` count.
std::vector<Footprint> Footprints(int source, double kept, int resized, int output) {
  const int cells = std::max(static_cast<int>(source * kept), 1);
  const int first_cell = source / 2 - cells / 2;
  const int first_output = resized / 2 - output / 2;
  const double step = static_cast<double>(cells) / resized;
  std::vector<Footprint> footprints(output);
  for (int i = 0; i < output; ++i) {
    const double start = (first_output + i) * step;
    const double end = std::min<double>(start + step, cells);
    for (int cell = static_cast<int>(start); cell < end; ++cell) {
      const double covered = std::min<double>(cell + 1, end) - std::max<double>(cell, start);
      footprints[i].emplace_back(first_cell + cell, covered / step);
    }
  }
  return footprints;
}

// One frame of `input` from an image file, by the steps that TI's preProcType names.
Bytes PreprocessImage(ByteSpan file, const Tensor& input, int type) {
  RequireWithin(type, "preProcType", 0, std::ssize(kRecipes) - 1);
  const int channels = input.channels;
  Require(channels == 1 || channels == 3, "an image needs an input of 1 or 3 channels, found {}",
          channels);
  const Recipe& recipe = kRecipes[type];
  const Image image = DecodeImage(file, channels);
  // A larger input cannot be cropped from the square. TI's examples for such networks only resize.
  const bool crops = input.height <= recipe.square && input.width <= recipe.square;
  const std::vector<Footprint> rows =
      Footprints(image.height, recipe.kept, crops ? recipe.square : input.height, input.height);
  const std::vector<Footprint> columns =
      Footprints(image.width, recipe.kept, crops ? recipe.square : input.width, input.width);

  Bytes planes;
  for (int channel = 0; channel < channels; ++channel) {
    const uint8_t* pixels = image.pixels.data() + (recipe.rgb ? channel : channels - 1 - channel);
    const int mean = recipe.mean[channel];
    const Range range = RangeOf(mean == 0 ? ElementType::kUint8 : ElementType::kInt8);
    for (const Footprint& row : rows) {
      for (const Footprint& column : columns) {
        double sum = 0;
        for (const auto& [y, height] : row) {
          for (const auto& [x, width] : column) {
            sum += height * width * pixels[(y * image.width + x) * channels];
          }
        }
        planes.push_back(static_cast<uint8_t>(range.Clamp(std::lrint(sum) - mean)));
      }
    }
  }
  return planes;
}

}  // namespace

bool TidlModel::Recognises(ByteSpan file, const api::ModelOptions& options) {
  return LooksLikeNetwork(file) || LooksLikeConfig(file) || !options.tidl.params.empty();
}

std::unique_ptr<Model> TidlModel::Open(ByteSpan file, const api::ModelOptions& options) {
  Require(options.input_shapes.empty(), "a TIDL network has fixed shapes; drop --input-shape");
  Require(options.source.empty() && options.debug_db.empty(),
          "--source and --debug-db name the layers of an Ethos-U model, not of a TIDL network");
  return std::make_unique<TidlModel>(file, options.model, options.tidl);
}

TidlModel::TidlModel(ByteSpan file, std::string name, api::TidlOptions options)
    : name_(std::move(name)), options_(std::move(options)), has_config_(LooksLikeConfig(file)) {
  if (has_config_) config_ = ReadConfig(file);
  ApplyOverrides();
  network_file_ = has_config_ ? Find("netBinFile", config_.network_file) : Path(name_);
  network_ = InFile(network_file_.string(), [&] {
    return has_config_ ? ReadNetwork(ReadFile(network_file_)) : ReadNetwork(file);
  });
  warnings_ = config_.warnings;
  for (std::string& warning : AssignGroups(network_, config_.layer_groups)) {
    warnings_.push_back(std::move(warning));
  }
  Require(!options_.pipeline || !options_.group, "--group and --pipeline exclude each other");
  if (options_.pipeline) RequirePipeline(network_);
  part_ = SelectPart(network_, options_.group);
  ReadParameterFile();
}

void TidlModel::ApplyOverrides() {
  config_.preprocessing = options_.preprocess.value_or(config_.preprocessing);
  config_.early_history = options_.quant_history1.value_or(config_.early_history);
  config_.late_history = options_.quant_history2.value_or(config_.late_history);
  config_.margin = options_.quant_margin.value_or(config_.margin);
  CheckHistory(config_);
  if (options_.frames) RequireWithin(*options_.frames, "--frames", 1, INT32_MAX);
}

Path TidlModel::Resolve(const std::string& written) const {
  return written.empty() ? Path() : Path(options_.root) / written;
}

Path TidlModel::Find(std::string_view key, const std::string& written) const {
  Require(!written.empty(), "{} is missing", key);
  Path path = Resolve(written);
  Require(Exists(path),
          "{}: there is no file '{}'. Paths in a configuration file are relative to the working "
          "directory, as for TI's tools, or to --root{}",
          key, Printable(path.string()),
          options_.root.empty() ? "" : fmt::format(" (here '{}')", options_.root));
  return path;
}

std::vector<Path> TidlModel::files() const {
  return {name_, network_file_, options_.params, Resolve(config_.parameter_file),
          Resolve(config_.input_file)};
}

Path TidlModel::parameter_file() const {
  return options_.params.empty() ? Resolve(config_.parameter_file) : Path(options_.params);
}

void TidlModel::ReadParameterFile() {
  const Path path = parameter_file();
  if (options_.params.empty() && !Exists(path)) return;
  const Bytes file = ReadFile(path);
  parameters_ = InFile(path.string(), [&] { return ReadParameters(network_, file); });
  if (const int64_t spare = std::ssize(file) - ParameterBytes(network_); spare > 0) {
    warnings_.push_back(fmt::format(
        "{} is {} longer than this network needs, so it probably belongs to another one",
        path.string(), Counted(spare, "byte")));
  }
}

std::vector<TensorInfo> TidlModel::inputs() const { return Mapped(part_.inputs, InfoOf); }

Inputs TidlModel::OpenInputs(const std::vector<Path>& paths, const api::ImageOptions& image) const {
  Require(image == api::ImageOptions(),
          "a TIDL network prepares images by preProcType or --preprocess, not by other options");
  std::optional<int64_t> frames = options_.frames;
  std::vector<Path> files = paths;
  if (files.empty() && has_config_) {
    const Part whole = SelectPart(network_, {});
    InFile(name_, [&] {
      Require(std::ranges::equal(part_.inputs, whole.inputs, {}, &Tensor::id, &Tensor::id),
              "inData is not the input of this group; give the tensors that it reads with -i");
      files = {Find("inData", config_.input_file)};
    });
    if (!frames && config_.frames > 0) frames = config_.frames;
  }
  const auto open = [&] {
    if (files.size() != 1) {
      Require(std::ranges::none_of(files, IsImagePath), "an image must be the only input");
      return Inputs::Open(files, inputs());
    }
    if (!IsImagePath(files[0])) {
      // A raw file may hold all inputs in turn, and may end in part of a frame that is not needed.
      const std::vector<TensorInfo> tensors = inputs();
      const bool packed =
          tensors.size() > 1 || InputFile(files[0]).size() % tensors[0].bytes() != 0;
      return packed && IsRawInput(files[0], tensors[0])
                 ? Inputs(OpenPackedFrames(files[0], tensors, frames))
                 : Inputs::Open(files, tensors);
    }
    return InFile(files[0].string(), [&] {
      Require(part_.inputs.size() == 1, "an image cannot fill {} inputs", part_.inputs.size());
      Require(has_config_ || options_.preprocess,
              "an image needs a preProcType: use a configuration file or --preprocess");
      return Inputs({Frames::InMemory(
          PreprocessImage(ReadFile(files[0]), part_.inputs[0], config_.preprocessing),
          inputs()[0].bytes())});
    });
  };
  Inputs opened = open();
  if (frames && !options_.frames && *frames > opened.frames())
    InFile(name_, [&] { limits::kFrames.Check(*frames, "numFrames"); });
  if (frames) opened.Repeat(*frames);
  return opened;
}

std::vector<int64_t> TidlModel::InputScales() const {
  const std::vector<int>& given = options_.input_q;
  Require(given.empty() || given.size() == part_.inputs.size(),
          "expected {} for --input-q, found {}", Counted(std::ssize(part_.inputs), "value"),
          given.size());
  for (const int q : given) RequireWithin(q, "--input-q", 1, INT32_MAX);
  std::vector<int64_t> scales(given.begin(), given.end());
  const std::map<int, int64_t> first = FirstFrameScales(network_, config_.margin);
  for (size_t k = given.size(); k < part_.inputs.size(); ++k) {
    scales.push_back(first.at(part_.inputs[k].id));
  }
  return scales;
}

std::shared_ptr<const Program> TidlModel::Compile(const CompileOptions& options) const {
  auto program = std::make_shared<Program>();
  InFile(name_, [&] {
    if (network_.quantization_style != 1) {
      Refuse("quantizationStyle {} is not supported, only dynamic quantisation (1)",
             network_.quantization_style);
    }
    if (parameters_.empty() && has_config_) Find("paramsBinFile", config_.parameter_file);
    Require(!parameters_.empty(), "a TIDL network needs its parameter file to run: --params FILE");
    const auto [profile, softmax] = FindProfile(options.arithmetic);
    program->file = name_;
    program->files = files();
    program->target = "tidl";
    program->arithmetic = profile;
    for (const RuntimeFacts& facts : kRuntimes) program->arithmetics.emplace_back(facts.arithmetic);
    program->kernels = options.kernels;
    program->warnings = warnings_;
    program->traces = {Path(config_.output_file).filename().string()};
    if (Groups(network_).size() > 1 && (options_.group || options_.pipeline)) {
      program->warnings.emplace_back(
          options_.group && *options_.group != *Groups(network_).begin() && options_.input_q.empty()
              ? "assumed rule: this group's inputs have the scales of the network's first frame"
              : "assumed rule: passing a tensor between groups changes no value");
    }
    // One calibration frame needs no special rule: its own ranges are the stored ones.
    program->scales.calibrates = options_.stored_ranges && options.frames > 1;
    if (program->scales.calibrates) {
      program->warnings.push_back(fmt::format(
          "the {} frames are scaled as the importer scales a calibration set, not as a board "
          "would; --frames 1 takes the first alone",
          options.frames));
    }
    Lower({network_, parameters_, softmax, InputScales(),
           HistoryRules(network_, config_, options_, program->scales.calibrates), options.frames},
          part_, *program);
  });
  return program;
}

}  // namespace bittrue::tidl
