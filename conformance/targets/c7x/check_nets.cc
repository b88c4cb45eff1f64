// Why the firmware would refuse a net or its descriptor.
#include <algorithm>

#include "base/limits.h"
#include "base/lists.h"
#include "base/text.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/check.h"
#include "sim/c7x/c7x_model.h"
#include "sim/c7x/kernels.h"
#include "sim/c7x/lowering.h"

namespace bittrue::checks {
namespace {

using c7x::DescribeDescriptorSize;
using c7x::DescribeDevice;
using c7x::DescribeVersion;
using enum Severity;

constexpr const char* kMatchTools = "Compile with the tools of the board's release and SoC";

std::string NameOf(const std::optional<Path>& path) {
  return path.value_or(Path()).filename().string();
}

// Those of the SoC whose tools wrote the net. 0 if its release writes one form for every SoC.
int CoresOfTools(const c7x::NetHeader& header) {
  const c7x::Release* release = c7x::FindRelease(header.version);
  const bool by_cores = release != nullptr && release->descriptor_bytes.size() > 1;
  return by_cores && header.settings ? header.settings->built_for_cores : 0;
}

class PairChecker {
 public:
  PairChecker(const c7x::SubgraphFiles& files, const c7x::Soc* soc, CheckReport& report)
      : pair_{files},
        soc_(soc),
        report_(report),
        net_name_(NameOf(files.net)),
        descriptor_name_(NameOf(files.descriptor)) {}

  C7xPair Check() {
    if (pair_.files.net) ReadNet(*pair_.files.net);
    if (pair_.files.descriptor) ReadDescriptor(*pair_.files.descriptor);
    if (pair_.header) CheckHeader(*pair_.header);
    if (!net_.layers.empty()) CheckLayers();
    CheckScratch();
    return pair_;
  }

 private:
  void Add(Finding finding) { report_.Add(std::move(finding)); }

  // Where no real file has shown a layout, our reading of it may be what is wrong.
  void ReportMisfit(std::string id, const std::string& message) {
    const bool certain = !pair_.header || c7x::LayoutIsConfirmed(pair_.header->version);
    Add({std::move(id), certain ? kError : kWarning, message, kCompileAgain});
    if (certain) return;
    report_.unchecked.push_back(fmt::format(
        "whether {} is whole: it does not fit the layout of version {}, which no real file has "
        "confirmed",
        net_name_, DescribeVersion(pair_.header->version)));
  }

  void ReadNet(const Path& path) {
    bytes_ = ReadFile(path);
    pair_.net_bytes = std::ssize(bytes_);
    try {
      pair_.header = c7x::ReadNetHeader(bytes_);
      net_ = c7x::ReadNet(bytes_);
    } catch (const c7x::Truncation& error) {
      Add({"c7x-net-truncated", kError,
           fmt::format("{} cannot be loaded, since {}", net_name_, error.cause()),
           "Copy it again, and compare sizes or checksums", Counted(pair_.net_bytes, "byte")});
      return;
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::kUnsupported) return ReportUnread(error.what());
      ReportMisfit("c7x-net-invalid",
                   fmt::format("{} is no valid net: {}", net_name_, error.what()));
      return;
    }
    if (!net_.layers.empty()) return;
    const int bundled = net_.header.bundled_nets;
    ReportUnread(bundled > 0 ? fmt::format("it bundles {}", Counted(bundled, "net"))
                             : "the layout of its version is not known");
  }

  // A truncated or damaged net would go unnoticed, so there is no verdict.
  void ReportUnread(const std::string& why) {
    report_.unchecked.push_back(fmt::format("the layers of {}: {}", net_name_, why));
    Add({"c7x-net-not-read", kWarning,
         fmt::format("{} was not read in full, so it may be cut short or damaged: {}", net_name_,
                     why),
         "Compare its checksum with the compiler's copy. --known-good and --log still work on it",
         pair_.header ? DescribeVersion(pair_.header->version) : ""});
  }

  void ReadDescriptor(const Path& path) {
    const Bytes file = ReadFile(path);
    pair_.descriptor_bytes = std::ssize(file);
    try {
      pair_.descriptor = c7x::ReadDescriptor(file);
    } catch (const c7x::Truncation& error) {
      Add({"c7x-descriptor-size", kError,
           fmt::format("The descriptor {} cannot be loaded, since {}", descriptor_name_,
                       error.cause()),
           "Copy it again", Counted(pair_.descriptor_bytes, "byte")});
    } catch (const Error& error) {
      ReportMisfit("c7x-descriptor-invalid",
                   fmt::format("{} is no valid descriptor: {}", descriptor_name_, error.what()));
    }
  }

  // False if it is of another release.
  bool CheckDescriptorSize(const c7x::NetHeader& header, size_t bytes) {
    if (header.bundled_nets > 0) return true;
    const c7x::Release* release = c7x::FindRelease(header.version);
    if (release == nullptr || release->descriptor_bytes.empty()) {
      if (!c7x::IsDescriptorSize(bytes)) {
        Add({"c7x-descriptor-size", kWarning,
             fmt::format("No TIDL release that bittrue knows writes a descriptor of the size of {}",
                         descriptor_name_),
             "Give --known-good to compare it with one that works", DescribeDescriptorSize(bytes)});
      }
      return true;
    }
    std::vector<size_t> sizes = release->descriptor_bytes;
    const bool of_release = std::count(sizes.begin(), sizes.end(), bytes) > 0;
    const int cores = soc_ != nullptr ? soc_->cores : CoresOfTools(header);
    if (cores > 0 && sizes.size() > 1) sizes = {sizes[cores / 2]};
    if (std::count(sizes.begin(), sizes.end(), bytes) > 0) return true;
    const auto allowed = Mapped(sizes, [](size_t size) { return std::to_string(size); });
    const std::string fitting =
        of_release && soc_ != nullptr
            ? fmt::format("{}, which has {}", soc_->name, Counted(cores, "core"))
        : of_release ? fmt::format("its net, which is for {}", Counted(cores, "core"))
                     : "a net of version " + DescribeVersion(header.version);
    // Real files show that the size follows the cores only from release 10.0 on.
    Add({"c7x-descriptor-size",
         of_release && header.version == c7x::kVersion9_2 ? kWarning : kError,
         fmt::format("The descriptor {} is {}: its size does not fit {}. Loading "
                     "fails before any node is created",
                     descriptor_name_,
                     of_release                     ? "for an SoC with another number of cores"
                     : c7x::IsDescriptorSize(bytes) ? "from another release"
                                                    : "damaged or from another release",
                     fitting),
         of_release ? kMatchTools : kCompileAgain, DescribeDescriptorSize(bytes),
         Join(allowed, " or ") + " bytes"});
    return of_release;
  }

  void CheckDevice(int device, const std::string& source) {
    if (soc_ == nullptr || device == soc_->device) return;
    // No net for AM69A itself has been seen, so it may have any number of the later TDA4 parts.
    const bool doubtful = soc_->cores == 4 && device >= 1 && device <= 3;
    Add({"c7x-device", doubtful ? kWarning : kError,
         fmt::format("{} is for another SoC than {}", source, soc_->name), kMatchTools,
         DescribeDevice(device), DescribeDevice(soc_->device)});
  }

  // The device number is the same for AM68A and AM69A, and for AM62A and AM67A.
  void CheckCores(const c7x::NetHeader& header) {
    if (soc_ == nullptr || !header.settings) return;
    const int built_for = CoresOfTools(header);
    const bool other_tools = built_for > 0 && built_for != soc_->cores;
    const int cores = other_tools ? built_for : header.settings->cores;
    if (!other_tools && cores <= soc_->cores) return;
    Add({"c7x-cores", kError,
         fmt::format("{} {} {}, and {} has {}", net_name_,
                     other_tools ? "is laid out for an SoC with" : "runs on",
                     Counted(cores, "core"), soc_->name, soc_->cores),
         kMatchTools, Counted(cores, "core"), Counted(soc_->cores, "core")});
  }

  void CheckHeader(const c7x::NetHeader& header) {
    CheckDevice(header.device, net_name_);
    CheckCores(header);
    if (pair_.descriptor && CheckDescriptorSize(header, pair_.descriptor->bytes) &&
        !net_.layers.empty()) {
      if (const std::string why = c7x::Disagreement(*pair_.descriptor, net_); !why.empty()) {
        ReportMisfit(
            "c7x-descriptor-mismatch",
            fmt::format("The descriptor {} belongs to another net: {}", descriptor_name_, why));
      }
    }
    if (!header.settings) return;
    const auto refused = [&](std::string id, std::string_view what, std::string advice) {
      Add({std::move(id), kError,
           fmt::format("{} {}, so node creation will fail on the board", net_name_, what),
           std::move(advice)});
    };
    if (header.settings->weight_bytes == 4)
      refused("c7x-float-net", "is a float net, which runs only in host emulation",
              "Compile with tensor_bits 8 or 16, and take no net from tempDir");
    if (!header.settings->has_memory_plan)
      refused("c7x-no-memory-plan", "has no memory plan, which only host emulation can do without",
              "Look for 'Memory planning failed' in the compiler's log");
    if (!header.settings->calibrated)
      refused("c7x-not-calibrated", "never finished its calibration",
              "Run at least calibration_frames inferences when compiling");
  }

  // Few kinds of layer have been seen in real nets, so a misfit may be ours, and gives no verdict.
  void CheckRules() {
    std::vector<int> unknown;
    const auto misfit = [&](const c7x::Layer& layer, const std::string& why) {
      Add({"c7x-net-invalid", kWarning, fmt::format("{} may be damaged: {}", net_name_, why),
           kCompileAgain, "", "", layer.index, Name(layer.type)});
      report_.unchecked.push_back(fmt::format(
          "whether {} is intact: {} has inconsistent parameters", net_name_, Describe(layer)));
    };
    for (const c7x::Layer& layer : net_.layers) {
      if (layer.type == c7x::LayerType::kData || layer.type == c7x::LayerType::kConstant) continue;
      try {
        const std::string why =
            c7x::PrepareLayer(net_, layer, InstructionSet::kReference).contradiction;
        if (!why.empty()) return misfit(layer, why);
      } catch (const Error& error) {
        if (error.kind() != Error::Kind::kUnsupported) return misfit(layer, error.cause());
        unknown.push_back(layer.index);
      }
    }
    if (unknown.empty()) return;
    Add({"c7x-not-simulated", kNote,
         fmt::format("In {}, {} cannot be simulated, so only the tensors were read", net_name_,
                     FormatRanges("layer", unknown)),
         "`inspect --json` gives the reasons"});
  }

  void CheckLayers() {
    try {
      Program demands;
      c7x::CountDemands(net_, demands);
      CheckRules();
    } catch (const limits::Exceeded& error) {
      ReportUnread(error.what());
    }
    for (const c7x::Layer& layer : net_.layers) {
      for (const int id : c7x::ErasedInputs(net_, layer)) {
        Add({"c7x-erased-input", kWarning,
             fmt::format("In {}, {}", net_name_, c7x::ErasureMessage(net_, id)),
             "Bring the inputs' ranges closer, use 16 bits here, or put the layer on the deny list",
             "0", "at least 1", layer.index, Name(layer.type)});
      }
    }
    const std::optional<Path> path = pair_.files.layer_info();
    if (!path) return;
    std::string why;
    try {
      why = c7x::Disagreement(c7x::ReadLayerInfo(*path), net_);
    } catch (const Error& error) {
      why = error.cause();
    }
    if (why.empty()) return;
    Add({"c7x-layer-info", kWarning,
         fmt::format("{} does not describe its net, so traces would get the wrong names: {}",
                     NameOf(path), why),
         kCompileAgain});
  }

  void CheckScratch() {
    const Path scratch = pair_.files.folder / c7x::kScratch;
    for (const std::optional<Path>& path : {pair_.files.net, pair_.files.descriptor}) {
      const std::optional<Path> copy =
          path ? c7x::IfFile(scratch / path->filename()) : std::nullopt;
      if (!path || !copy || ReadFile(*copy) == ReadFile(*path)) continue;
      Add({"c7x-scratch-differs", kWarning,
           fmt::format("{} differs from its copy in tempDir, which points to mixed compilations",
                       NameOf(path)),
           kCompileAgain});
    }
    const std::optional<Path> config = pair_.files.Companion("_tidl_io_.perf_sim_config.txt");
    if (pair_.header || !config) return;
    if (const auto device = ParseInteger(c7x::FindSetting(*config, "DEVICE_NAME")))
      CheckDevice(static_cast<int>(*device & 0xFF), NameOf(config));
  }

  C7xPair pair_;
  const c7x::Soc* soc_;
  CheckReport& report_;
  std::string net_name_, descriptor_name_;
  Bytes bytes_;
  c7x::Net net_;
};

C7xPair ReadKnownGood(const Path& path) {
  return InFile(path.string(), [&] {
    Require(std::filesystem::exists(path), "there is no such file or folder");
    const std::vector<c7x::SubgraphFiles> all = std::filesystem::is_directory(path)
                                                    ? c7x::ListSubgraphs(c7x::ArtifactsIn(path))
                                                    : std::vector{c7x::SubgraphOf(path)};
    C7xPair good;
    for (const c7x::SubgraphFiles& files : all) {
      if (files.net && !good.header)
        good.header =
            InFile(files.net->string(), [&] { return c7x::ReadNetHeader(ReadFile(*files.net)); });
      if (files.descriptor && good.descriptor_bytes == 0)
        good.descriptor_bytes = static_cast<int64_t>(InputFile(*files.descriptor).size());
    }
    Require(good.header || good.descriptor_bytes > 0,
            "--known-good expects a net, or a folder with one");
    return good;
  });
}

bool IsBundle(const C7xPair& pair) { return pair.header && pair.header->bundled_nets > 0; }

void CompareWithKnownGood(const C7xPair& pair, const C7xPair& good, CheckReport& report) {
  const auto differs = [&](std::string id, const std::optional<Path>& file, std::string_view what,
                           std::string value, std::string limit) {
    report.Add({std::move(id), kError, fmt::format("{} {}", NameOf(file), what), kMatchTools,
                std::move(value), std::move(limit)});
  };
  if (pair.header && good.header && pair.header->version != good.header->version) {
    differs("c7x-version", pair.files.net,
            "has another version than the known-good net, so the firmware is expected to refuse "
            "it: TIVX_CMD_NODE_CREATE fails",
            DescribeVersion(pair.header->version), DescribeVersion(good.header->version));
  }
  if (pair.header && good.header && pair.header->device != good.header->device) {
    differs("c7x-device", pair.files.net, "is for another SoC than the known-good net",
            DescribeDevice(pair.header->device), DescribeDevice(good.header->device));
  }
  const int cores = pair.header ? CoresOfTools(*pair.header) : 0;
  const int good_cores = good.header ? CoresOfTools(*good.header) : 0;
  if (cores > 0 && good_cores > 0 && cores != good_cores) {
    differs("c7x-cores", pair.files.net,
            "is for an SoC with another number of cores than the known-good net",
            Counted(cores, "core"), Counted(good_cores, "core"));
  }
  if (pair.files.descriptor && good.descriptor_bytes > 0 &&
      pair.descriptor_bytes != good.descriptor_bytes && !IsBundle(pair) && !IsBundle(good)) {
    differs("c7x-descriptor-size", pair.files.descriptor,
            "has another size than the known-good descriptor: it is from another release or core "
            "count, and will not load",
            DescribeDescriptorSize(pair.descriptor_bytes),
            DescribeDescriptorSize(good.descriptor_bytes));
  }
}

}  // namespace

C7xPair CheckC7xPair(const c7x::SubgraphFiles& files, const c7x::Soc* soc, CheckReport& report) {
  return PairChecker(files, soc, report).Check();
}

void CheckC7xOrigins(const std::vector<C7xPair>& pairs, const Path& known_good,
                     CheckReport& report) {
  std::map<std::string, std::string> origins;  // To the first net of each.
  for (const C7xPair& pair : pairs) {
    if (!pair.header) continue;
    origins.try_emplace(fmt::format("version {}, device {}", DescribeVersion(pair.header->version),
                                    DescribeDevice(pair.header->device)),
                        NameOf(pair.files.net));
  }
  std::vector<std::string> texts;
  texts.reserve(origins.size());
  for (const auto& [origin, net] : origins)
    texts.push_back(origins.size() > 1 ? fmt::format("{} has {}", net, origin) : origin);
  if (!texts.empty()) report.facts.push_back({"compiled_for", "Compiled for", texts});
  if (texts.size() > 1) {
    report.Add({"c7x-mixed-nets", kError,
                "The nets come from different compilations: " + Join(texts, "; "), kCompileAgain,
                Counted(std::ssize(texts), "origin"), "1"});
  }
  if (known_good.empty()) return;
  const C7xPair good = ReadKnownGood(known_good);
  const size_t before = report.findings.size();
  for (const C7xPair& pair : pairs) CompareWithKnownGood(pair, good, report);
  if (!good.header) {
    report.unchecked.emplace_back("the version and the device: the known-good folder holds no net");
  } else if (report.findings.size() == before && !origins.empty()) {
    report.Add({"c7x-known-good", kNote,
                fmt::format("The version{} equal those of the known-good net",
                            good.descriptor_bytes > 0 ? ", the device and the descriptor's size"
                                                      : " and the device"),
                "If node creation still fails, give the board's log with --log",
                DescribeVersion(good.header->version)});
  }
}

}  // namespace bittrue::checks
