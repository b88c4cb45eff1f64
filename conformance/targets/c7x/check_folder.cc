// Whether an artifacts folder is complete, and what its files say of how it came about.
#include <algorithm>

#include "base/limits.h"
#include "base/text.h"
#include "conformance/report/table.h"
#include "conformance/targets/c7x/check.h"
#include "formats/onnx/reader.h"
#include "sim/load/load.h"
#include "sim/offload/onnx_source.h"
#include "sim/offload/partition.h"

namespace bittrue::checks {
namespace {

using enum Severity;

constexpr int kDefaultCalibrationFrames = 20;

std::string Quoted(const std::vector<std::string>& names) {
  return "'" + Join(names, "', '") + "'";
}

class FolderChecker {
 public:
  FolderChecker(Path folder, const c7x::Soc* soc, const CheckRequest& options, CheckReport& report)
      : folder_(std::move(folder)),
        scratch_(folder_ / c7x::kScratch),
        soc_(soc),
        options_(options),
        report_(report) {}

  void Check() {
    if (!options_.source.empty()) model_ = ForC7xChecks(ReadSourceOfNets(options_.source));
    std::vector<C7xPair> all;
    for (const c7x::SubgraphFiles& files : c7x::ListSubgraphs(folder_)) {
      all.push_back(CheckC7xPair(files, soc_, report_));
      if (!files.standalone) {
        pairs_.push_back(all.back());
        continue;
      }
      ReportMissing(files);
      if (model_) CheckStandaloneNet(model_->subgraphs[0], files, report_);
    }
    if (pairs_.empty() && !all.empty() && !HasLists()) {
      report_.facts.push_back({"runtime", "Runtime", "TIDL-RT"});
      report_.subgraphs = static_cast<int>(all.size());
      facts_.has_allowed_file = true;
      Require(options_.deny.empty(),
              "--deny needs an allowedNode.txt, and nets for TIDL-RT have none");
    } else {
      CheckForRuntime();
    }
    CheckC7xOrigins(all, options_.known_good, report_);
    NoteCalibration();
    for (const C7xPair& pair : all) {
      if (pair.header) facts_.versions.push_back(pair.header->version);
      facts_.net_bytes += pair.net_bytes;
    }
    if (!options_.log.empty()) CheckC7xLog(options_.log, facts_, report_);
  }

 private:
  void Add(Finding finding) { report_.Add(std::move(finding)); }

  template <class Action>
  void Reading(std::string id, Severity severity, const std::optional<Path>& path, Action action) {
    if (!path) return;
    try {
      action(*path);
    } catch (const Error& error) {
      Add({std::move(id), severity, fmt::format("Cannot read {}", error.what()), kCompileAgain});
    }
  }

  bool HasLists() const {
    return c7x::IfFile(folder_ / c7x::kAllowedNodes) || c7x::IfFile(folder_ / c7x::kOnnxMetadata);
  }

  // TFLite and ONNX Runtime need a list of nodes, and find only nets that have their kind of name.
  void CheckForRuntime() {
    ReadLists();
    if (!facts_.has_allowed_file) ExplainMissingList();
    report_.subgraphs = static_cast<int>(facts_.allowed ? facts_.allowed->size() : pairs_.size());
    if (facts_.allowed) CheckNodes(*facts_.allowed);
    CheckPairs();
  }

  bool IsOnnx() const {
    if (c7x::IfFile(folder_ / c7x::kOnnxMetadata)) return true;
    for (const Path& place : {folder_, folder_ / ".."}) {
      const std::string session = c7x::FindSetting(place / "param.yaml", "session_name");
      if (!session.empty()) return session == "onnxrt";
    }
    return (!model_ || onnx::IsModel(*model_)) && !pairs_.empty() &&
           std::ranges::none_of(pairs_, [](const C7xPair& pair) {
             return ParseInteger(pair.files.name).has_value();
           });
  }

  void ReadLists() {
    onnx_ = IsOnnx();
    report_.facts.push_back({"runtime", "Runtime", onnx_ ? "ONNX Runtime" : "TFLite"});
    const std::optional<Path> allowed = c7x::IfFile(folder_ / c7x::kAllowedNodes);
    facts_.has_allowed_file = allowed.has_value();
    Reading("c7x-allowed-nodes-invalid", kError, allowed,
            [&](const Path& path) { facts_.allowed = c7x::ReadAllowedNodes(path); });
    const std::optional<Path> metadata = c7x::IfFile(folder_ / c7x::kOnnxMetadata);
    Reading("c7x-metadata-invalid", kError, metadata, [&](const Path& path) {
      metadata_ = c7x::ReadOnnxMetadata(path);
      expected_names_ = metadata_->subgraphs;
    });
    if (onnx_ && !metadata)
      Add({"c7x-metadata-missing", kError,
           "onnxrtMetaData.txt is missing, and ONNX Runtime needs it", kCompileAgain});
    for (const Path& place : {folder_, scratch_}) {
      Reading("c7x-graph-info", kWarning, c7x::IfFile(place / "graphvizInfo.txt"),
              [&](const Path& path) { graph_ = c7x::ReadGraphInfo(path); });
    }
  }

  // How many frames reached a subgraph's calibration, and how many were wanted; 0 where unknown.
  static std::pair<int64_t, int64_t> CalibrationFrames(const c7x::SubgraphFiles& files) {
    const std::optional<Path> config = files.Companion("_tidl_io_.qunat_stats_config.txt");
    const std::optional<Path> data = files.Companion("_calib_raw_data.bin");
    int64_t elements = 0;
    try {
      if (data && files.descriptor) {
        for (const c7x::Buffer& input : c7x::ReadDescriptor(ReadFile(*files.descriptor)).inputs)
          elements += ElementCount(input.tensor.shape);
      }
    } catch (const Error&) {
      elements = 0;
    }
    return {
        data && elements > 0 ? static_cast<int64_t>(InputFile(*data).size()) / (4 * elements) : 0,
        config ? ParseInteger(c7x::FindSetting(*config, "numFrames")).value_or(0) : 0};
  }

  void NoteCalibration() {
    for (const C7xPair& pair : pairs_) {
      const auto [seen, configured] = CalibrationFrames(pair.files);
      if (const int64_t frames = configured > 0 ? configured : seen; frames > 0) {
        return Add({"c7x-calibration-frames", kNote,
                    fmt::format("The compiler used {}", Counted(frames, "calibration frame")),
                    "If accuracy is poor, calibrate on more frames", std::to_string(frames)});
      }
    }
  }

  void ExplainMissingList() {
    Finding finding{
        "c7x-allowed-nodes-missing", kError,
        "allowedNode.txt is missing, so the runtime offloads nothing and runs all on the CPU. "};
    finding.advice = kCompileAgain;
    const std::vector<c7x::SubgraphFiles> in_scratch = c7x::ListSubgraphs(scratch_);
    const auto whole = std::ranges::count_if(
        pairs_, [](const C7xPair& pair) { return pair.header && pair.descriptor; });
    if (c7x::IfFile(folder_ / ".." / c7x::kAllowedNodes) ||
        c7x::IfFile(folder_ / "artifacts" / c7x::kAllowedNodes)) {
      const bool up = c7x::IfFile(folder_ / ".." / c7x::kAllowedNodes).has_value();
      finding.message +=
          up ? "It is one level up: this is tempDir, the compiler's scratch, or the like"
             : "It is in artifacts/";
      finding.advice = "Give the runtime the folder that holds allowedNode.txt";
    } else if (onnx_) {
      finding.message +=
          "The ONNX compiler writes it first, so it was lost in copying, or no compilation began";
    } else if (pairs_.empty() && !in_scratch.empty()) {
      const auto [seen, configured] = CalibrationFrames(in_scratch[0]);
      finding.message +=
          "The TFLite compiler writes it after the last calibration frame, and the nets are only "
          "in tempDir: "
          "the script ran fewer inferences than calibration_frames, which prints no error, or it "
          "crashed";
      if (seen > 0) finding.value = Counted(seen, "frame");
      finding.limit = configured > seen
                          ? Counted(configured, "frame")
                          : fmt::format("{} frames by default", kDefaultCalibrationFrames);
      finding.advice =
          "Compile again with enough frames. Do not write the file by hand: nets in tempDir may be "
          "uncalibrated";
    } else if (pairs_.empty()) {
      finding.message +=
          "There is no net either: the compiler ran no inference, stopped early, or refused a "
          "folder that was absent or not empty";
    } else if (whole < std::ssize(in_scratch) || whole < std::ssize(pairs_)) {
      finding.message +=
          "The TFLite compiler writes it last, and only some subgraphs are whole: it crashed or "
          "was killed in calibration or memory planning";
    } else {
      finding.message +=
          "Each net has its descriptor, so only the .bin files were copied, or the compiler, which "
          "writes it last, "
          "stopped before a later subgraph was done";
      finding.advice =
          "Copy it from the compiler's folder, or compile again into an empty one. A program that "
          "calls TIDL-RT itself does not need it";
    }
    Add(std::move(finding));
  }

  void CheckNodes(const c7x::NodeGroups& groups) {
    int64_t offloaded = 0, largest = -1;
    for (const std::vector<int>& group : groups) {
      offloaded += std::ssize(group);
      largest = std::max<int64_t>(largest, *std::max_element(group.begin(), group.end()));
    }
    const bool counts_model = model_ && !onnx::IsModel(*model_);
    const int64_t total = counts_model     ? std::ssize(model_->subgraphs[0].operators)
                          : metadata_      ? metadata_->nodes
                          : graph_.empty() ? -1
                                           : int64_t{graph_.rbegin()->first} + 1;
    if (total >= 0 && largest >= total) {
      return Add({"c7x-other-model", kError,
                  "allowedNode.txt names a node that the model does not have: it was compiled from "
                  "another one",
                  kCompileAgain, fmt::format("node {}", largest), Counted(total, "node")});
    }
    if (std::max(total, largest) > limits::kOperators.value()) {
      return Add({"c7x-allowed-nodes-invalid", kError,
                  "The lists name more nodes than any model has", kCompileAgain,
                  std::to_string(std::max(total, largest)),
                  std::to_string(limits::kOperators.value())});
    }
    Add({"c7x-offload", offloaded > 0 ? kNote : kError,
         fmt::format("allowedNode.txt offloads {} with {}{} nodes{}",
                     Counted(std::ssize(groups), "subgraph"), offloaded,
                     total < 0 ? "" : fmt::format(" of {}", total),
                     groups.size() == 1
                         ? ". A net, its descriptor and their copies in tempDir are one subgraph"
                         : ""),
         offloaded > 0
             ? "Nothing"
             : "Run `bittrue check SOURCE --target tidl-c7x` on the source model to see why"});
    if (metadata_ && metadata_->subgraphs.size() != groups.size()) {
      Add({"c7x-metadata-invalid", kError,
           "onnxrtMetaData.txt and allowedNode.txt disagree on the number of subgraphs",
           kCompileAgain, std::to_string(metadata_->subgraphs.size()),
           std::to_string(groups.size())});
    }
    if (model_ && !counts_model && CheckAgainstOnnx(groups)) return;
    std::vector<SourceNode> nodes(
        std::max(total, largest + 1),
        {"", "the reason is unknown without tempDir/graphvizInfo.txt or --model"});
    if (counts_model) CheckAgainstModel(groups, nodes);
    for (const auto& [index, node] : graph_) {
      if (index >= std::ssize(nodes)) continue;
      if (!counts_model) nodes[index] = {node.op, "the compiler gave no reason"};
      if (!node.remark.empty()) nodes[index].reason = node.remark;
    }
    // Without operators or gaps, a placement would only repeat the counts.
    if (total >= 0 || groups.size() > 1 || offloaded <= largest) PlaceOnC7x(nodes, groups, report_);
  }

  void CheckAgainstModel(const c7x::NodeGroups& groups, std::vector<SourceNode>& nodes) {
    const graph::Subgraph& graph = model_->subgraphs[0];
    if (onnx_)
      return Add({"c7x-other-model", kError,
                  "The folder is for ONNX Runtime, and the model for TFLite", kCompileAgain});
    nodes = CompareWithEstimate(*model_, groups, pairs_, soc_, options_, report_);
    std::vector<std::string>& names = expected_names_.emplace();
    for (const std::vector<int>& group : groups) {
      const std::set<int> outputs = c7x::OutputsOfNodes(graph, group);
      // Which output is the last has not been seen in real files, so any of them will do.
      const auto present = std::find_if(outputs.rbegin(), outputs.rend(), [&](int tensor) {
        return FindPair(std::to_string(tensor)) != nullptr;
      });
      if (!outputs.empty())
        names.push_back(std::to_string(present == outputs.rend() ? *outputs.rbegin() : *present));
      if (present != outputs.rend())
        CheckC7xSubtractions(graph, group, FindPair(names.back())->files, report_);
      if (present == outputs.rend() && !outputs.empty() && pairs_.size() >= groups.size()) {
        Add({"c7x-other-model", kError,
             "No subgraph is named after an output tensor of its nodes: the model was exported "
             "again, or is another one, and the runtime will not find its net",
             "Use the model file that was compiled", "", "subgraph " + names.back()});
      }
    }
  }

  // The model's own nodes are placed, if it fits. The folder's numbers are of another graph.
  bool CheckAgainstOnnx(const c7x::NodeGroups& allowed) {
    const graph::Subgraph& graph = model_->subgraphs[0];
    if (!onnx_)
      Add({"c7x-other-model", kError, "The folder is for TFLite, and the model for ONNX Runtime",
           kCompileAgain});
    if (!metadata_) return false;
    c7x::NodeGroups groups;
    try {
      groups = c7x::NodesOfSubgraphs(graph, *metadata_, allowed);
      for (size_t k = 0; k < groups.size(); ++k) {
        const C7xPair* pair = FindPair(metadata_->subgraphs[k]);
        if (pair == nullptr) continue;
        if (pair->descriptor && !pair->descriptor->outputs.empty())
          c7x::RequireEnds(graph, pair->files.name, *pair->descriptor, groups[k]);
        CheckC7xSubtractions(graph, groups[k], pair->files, report_);
      }
    } catch (const Error& error) {
      Add({"c7x-other-model", kError, fmt::format("For {}, {}", c7x::kOnnxMetadata, error.cause()),
           "Use the model file that was compiled"});
      return false;
    }
    std::vector<SourceNode> nodes =
        CompareWithEstimate(*model_, groups, pairs_, soc_, options_, report_);
    std::map<std::string, std::string> remarks;
    for (const auto& [index, node] : graph_) {
      if (!node.remark.empty()) remarks[node.name] = node.remark;
    }
    for (const graph::Operator& op : graph.operators) {
      if (!op.origin) continue;
      for (const std::string& name : {graph.tensors[op.outputs[0]].info.name, op.origin->module}) {
        if (remarks.contains(name)) nodes[op.origin->index].reason = remarks[name];
      }
    }
    PlaceOnC7x(nodes, groups, report_);
    return true;
  }

  const C7xPair* FindPair(const std::string& name) const {
    const auto found = std::find_if(pairs_.begin(), pairs_.end(),
                                    [&](const C7xPair& pair) { return pair.files.name == name; });
    return found == pairs_.end() ? nullptr : &*found;
  }

  void ReportMissing(const c7x::SubgraphFiles& files) {
    if (files.net && files.descriptor) return;
    const std::string net = files.net_name(), descriptor = files.descriptor_name();
    const bool both = !files.net && !files.descriptor;
    Add({both        ? "c7x-pair-missing"
         : files.net ? "c7x-descriptor-missing"
                     : "c7x-net-missing",
         kError,
         both ? fmt::format("The net and the descriptor of subgraph '{}' are missing: {}, {}",
                            files.name, net, descriptor)
              : fmt::format("The {} of subgraph '{}' is missing: {}",
                            files.net ? "descriptor" : "net", files.name,
                            files.net ? descriptor : net),
         "Copy the whole folder again; if the compiler left it so, see its log"});
  }

  void ReportStale(std::string message) {
    Add({"c7x-stale-pair", kError, std::move(message), kCompileAgain,
         Counted(std::ssize(pairs_), "pair"), Counted(report_.subgraphs, "subgraph")});
  }

  void CheckPairs() {
    std::vector<std::string> names;
    for (const C7xPair& pair : pairs_) {
      const std::string& name = pair.files.name;
      names.push_back(name);
      if (expected_names_ && std::ranges::count(*expected_names_, name) == 0) {
        ReportStale(
            fmt::format("The files of '{}' are stale, left from another compilation: the model has "
                        "no such subgraph",
                        name));
      } else {
        ReportMissing(pair.files);
      }
    }
    if (expected_names_) {
      for (const std::string& name : *expected_names_) {
        if (FindPair(name) == nullptr) ReportMissing({name});
      }
    } else if (std::ssize(pairs_) > report_.subgraphs) {
      ReportStale(
          fmt::format("allowedNode.txt has {}, but there are files for {}: {} stale, left from "
                      "another compilation. --model tells which",
                      Counted(report_.subgraphs, "subgraph"), Quoted(names),
                      std::ssize(pairs_) == report_.subgraphs + 1 ? "one pair is" : "some are"));
    } else if (std::ssize(pairs_) < report_.subgraphs) {
      Add({"c7x-pair-missing", kError,
           "The net and the descriptor of a subgraph in allowedNode.txt are missing", kCompileAgain,
           Counted(std::ssize(pairs_), "pair"), Counted(report_.subgraphs, "subgraph")});
    }
  }

  Path folder_, scratch_;
  const c7x::Soc* soc_;
  const CheckRequest& options_;
  CheckReport& report_;
  std::shared_ptr<const graph::Model> model_;
  std::vector<C7xPair> pairs_;
  C7xFolderFacts facts_;
  bool onnx_ = false;
  std::optional<c7x::OnnxMetadata> metadata_;
  std::optional<std::vector<std::string>> expected_names_;
  std::map<int, c7x::GraphNode> graph_;
};

// A program that calls TIDL-RT itself needs only the two binaries.
void CheckLoneNet(const Path& net, const c7x::Soc* soc, const CheckRequest& options,
                  CheckReport& report) {
  const C7xPair pair = CheckC7xPair(c7x::SubgraphOf(net), soc, report);
  report.subgraphs = 1;
  if (!options.source.empty()) {
    Require(pair.files.standalone && options.deny.empty(),
            "--model and --deny need the whole artifacts folder, and not one net");
    CheckStandaloneNet(ForC7xChecks(ReadSourceOfNets(options.source))->subgraphs[0], pair.files,
                       report);
  }
  if (!pair.files.descriptor) {
    report.Add(
        {"c7x-descriptor-missing", kWarning,
         "No I/O descriptor (_io_1.bin) of the same name lies beside the net, so none was checked",
         "Check the whole folder"});
  }
  CheckC7xOrigins({pair}, options.known_good, report);
  C7xFolderFacts facts{.has_allowed_file = true, .net_bytes = pair.net_bytes};
  if (pair.header) facts.versions = {pair.header->version};
  if (!options.log.empty()) CheckC7xLog(options.log, facts, report);
}

// Null for the name of the whole family.
const c7x::Soc* SocNamed(const std::string& name) {
  for (const c7x::Soc& soc : c7x::Socs()) {
    if (soc.name == name || std::ranges::count(soc.aliases, name) > 0) return &soc;
  }
  return nullptr;
}

}  // namespace

bool IsC7xArtifact(const CheckSubject& subject) {
  return std::filesystem::is_directory(subject.path) || c7x::IsNetOrFolder(subject.path) ||
         c7x::IsNamedAsNet(subject.path);
}

void CheckOnC7x(const CheckSubject& subject, const CheckRequest& options, CheckReport& report) {
  const c7x::Soc* soc = SocNamed(report.target);
  if (subject.tflite || (subject.stream && onnx::IsModel(*subject.stream))) {
    Require(!HasFolderOptions(options), "{}", kForFolders);
    return EstimateC7xPartition(subject, soc, options, report);
  }
  Require(!options.max_subgraphs && (options.deny.empty() || !options.source.empty()),
          "--deny and --max-subgraphs are for a source model");
  if (!std::filesystem::is_directory(subject.path)) {
    Require(IsC7xArtifact(subject),
            "expected a TFLite or ONNX model, a C7x net or an artifacts folder");
    return CheckLoneNet(subject.path, soc, options, report);
  }
  const Path folder = c7x::ArtifactsIn(subject.path);
  Require(c7x::HoldsArtifacts(folder) || !options.log.empty() || std::filesystem::is_empty(folder),
          "expected a folder of C7x artifacts, but it has no allowedNode.txt, no tempDir, no "
          "<name>{} and no tidl_net_<name>.bin for C7x",
          c7x::kNetEnding);
  if (folder != subject.path) {
    report.Add({"c7x-parent-folder", kNote, "The artifacts are in artifacts/, which was checked",
                "Give the runtime that folder: in this one it finds no allowedNode.txt"});
  }
  if (c7x::IsForTvm(folder)) {
    report.Add({"c7x-tvm", kNote, "This folder is for TVM/DLR, which needs no allowedNode.txt",
                "Give --log if it fails on the board"});
    report.unchecked.emplace_back("the nets of a TVM/DLR folder, which lie inside its library");
    if (!options.log.empty()) CheckC7xLog(options.log, {.has_allowed_file = true}, report);
    return;
  }
  FolderChecker(folder, soc, options, report).Check();
}

}  // namespace bittrue::checks
