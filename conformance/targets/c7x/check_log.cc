// What the messages of the compiler, the runtime and the firmware mean.
#include <algorithm>
#include <charconv>

#include "base/lines.h"
#include "base/text.h"
#include "conformance/targets/c7x/check.h"
#include "formats/logs/numbers.h"

namespace bittrue::checks {
namespace {

using enum Severity;

struct Symptom {
  std::string_view id;
  std::vector<std::string_view> words;  // All stand in one line, in lower case.
  std::string_view meaning, advice;
  bool explains_creation = false;
};

const std::vector<Symptom>& Symptoms() {
  constexpr std::string_view kTools = "Compile with the tools of the board's release and SoC";
  constexpr std::string_view kMemory =
      "Unload other models, restart the board, or make the model smaller";
  constexpr std::string_view kCopy =
      "Copy the whole folder again, and use the model file that was compiled";
  constexpr std::string_view kLibraries =
      "Install the runtime and TIDL's libraries from one release";
  constexpr std::string_view kEmpty = "Compile into a folder that exists and is empty";
  static const std::vector<Symptom> kAll = {
      {"c7x-log-version",
       {"network version", "expected version"},
       "the net's version is not the firmware's: the compiler is of another release",
       kTools,
       true},
      {"c7x-log-descriptor-size",
       {"does not match size of stidl_iobufdesc_t"},
       "the descriptor is from another release or core count, so loading failed before node "
       "creation",
       kTools},
      {"c7x-log-no-memory-plan",
       {"dataflow_info_null"},
       "the net has no memory plan, and runs only in host emulation",
       "Look for the planner's error in the compiler's log",
       true},
      {"c7x-log-no-memory-plan",
       {"memory planning failed"},
       "memory planning failed, so the compilation did not finish",
       "Put the largest layers on the deny list, or make the input smaller",
       true},
      {"c7x-log-memory",
       {"mem: error: alloc failed"},
       "the board ran out of memory",
       kMemory,
       true},
      {"c7x-log-checksum",
       {"qc code mismatch"},
       "the net's checksum is wrong: it is truncated or damaged",
       kCopy,
       true},
      {"c7x-log-file-missing",
       {"unable to open network file"},
       "a net was not found: it is absent, or the model was exported again",
       kCopy},
      {"c7x-log-file-missing",
       {"unable to open io config file"},
       "a descriptor was not found: it is absent, or the model was exported again",
       kCopy},
      {"c7x-log-allowed-nodes",
       {"could not open", "allowednode.txt"},
       "the runtime found no allowedNode.txt, and ran everything on the CPU",
       "Give it the folder that holds this file"},
      {"c7x-log-libraries",
       {"should be a user_data_object"},
       "the host's libraries are from mixed releases",
       kLibraries,
       true},
      {"c7x-log-libraries",
       {"node kernel validate failed"},
       "the host's libraries are from mixed releases",
       kLibraries,
       true},
      {"c7x-log-folder",
       {"artifacts_folder", "is not empty"},
       "the compiler refused a folder that was not empty",
       kEmpty},
      {"c7x-log-folder",
       {"artifacts_folder", "does not exist"},
       "the artifacts folder did not exist",
       kEmpty},
  };
  return kAll;
}

// The first number after `marker`.
std::optional<int64_t> NumberAfter(std::string_view line, std::string_view marker, int base = 10) {
  const size_t at = line.find(marker);
  const size_t start =
      at == std::string_view::npos ? at : line.find_first_of("0123456789", at + marker.size());
  if (start == std::string_view::npos) return std::nullopt;
  line.remove_prefix(start);
  if (base == 16 && line.starts_with("0x")) line.remove_prefix(2);
  int64_t value = 0;
  return std::from_chars(line.data(), line.data() + line.size(), value, base).ec == std::errc()
             ? std::optional(value)
             : std::nullopt;
}

class LogChecker {
 public:
  LogChecker(const C7xFolderFacts& folder, CheckReport& report)
      : folder_(folder), report_(report) {}

  void Read(const TextLine& line) {
    const std::string text = Lowercase(line.text);
    for (const Symptom& symptom : Symptoms()) {
      const auto stands = [&](std::string_view words) { return Contains(text, words); };
      if (std::ranges::all_of(symptom.words, stands)) Report(symptom, text, line.number);
    }
    if (creation_line_ == 0 &&
        ((Contains(text, "tivx_cmd_node_create") && Contains(text, "fail")) ||
         Contains(text, "tivxalgivisioncreate returned null")))
      creation_line_ = line.number;
    if (other_error_.empty() && Contains(text, "vx_zone_error") && !Contains(text, "enabled"))
      other_error_ = fmt::format("line {}: {}", line.number, Snippet(line.text));
    if (const auto subgraphs = NumberAfter(text, "number of subgraphs");
        subgraphs && (Contains(text, "nodes delegated") || Contains(text, "offloaded nodes"))) {
      const bool onnx = Contains(text, "offloaded nodes");
      offload_ = {line.number, *subgraphs,
                  NumberAfter(text, onnx ? "offloaded nodes" : ",").value_or(0),
                  NumberAfter(text, onnx ? "total nodes" : "out of").value_or(-1)};
    }
  }

  void Conclude(const std::vector<Finding>& in_folder) {
    if (offload_.line > 0) ReportOffload();
    if (creation_line_ > 0) {
      ReportCreation(in_folder);
    } else if (seen_.empty() && !other_error_.empty()) {
      Add({"c7x-log-other", kWarning, "The log has an error of unknown cause, in " + other_error_,
           kFirmwareLog});
    } else if (seen_.empty() && offload_.line == 0) {
      Add({"c7x-log-silent", kWarning,
           "The log has none of TIDL's known messages, so it shows nothing",
           "Save both standard output and standard error"});
    }
  }

 private:
  static constexpr const char* kFirmwareLog =
      "On the board, source /opt/vision_apps/vision_apps_init.sh and run again: the C7x's own log "
      "gives the reason";

  void Add(Finding finding) { report_.Add(std::move(finding)); }

  void Report(const Symptom& symptom, std::string_view text, int line) {
    if (!seen_.insert(symptom.id).second) return;
    Finding finding{std::string(symptom.id), kError,
                    fmt::format("Line {} of the log says that {}", line, symptom.meaning),
                    std::string(symptom.advice)};
    const auto found = NumberAfter(text, "network version", 16),
               expected = NumberAfter(text, "expected version", 16);
    if (found && expected) {
      finding.value = c7x::DescribeVersion(static_cast<uint32_t>(*found));
      finding.limit = c7x::DescribeVersion(static_cast<uint32_t>(*expected));
      if (!folder_.versions.empty() && std::ranges::count(folder_.versions, *found) == 0)
        finding.message += ". No net here has that version, so the board read another folder";
    }
    const auto size = NumberAfter(text, "config file size"),
               wanted = NumberAfter(text, "stidl_iobufdesc_t");
    if (size && wanted) {
      finding.value = c7x::DescribeDescriptorSize(*size);
      finding.limit = c7x::DescribeDescriptorSize(*wanted);
    }
    if (symptom.explains_creation) causes_.emplace_back(symptom.id);
    Add(std::move(finding));
  }

  void ReportOffload() {
    const std::string said =
        fmt::format("Line {} of the log reports {} with {}{} nodes offloaded", offload_.line,
                    Counted(offload_.subgraphs, "subgraph"), offload_.nodes,
                    offload_.total < 0 ? "" : fmt::format(" of {}", offload_.total));
    int64_t allowed = 0;
    for (const std::vector<int>& group : folder_.allowed.value_or(c7x::NodeGroups()))
      allowed += std::ssize(group);
    const char* which = "Run `check` on the same folder that the board's program loads";
    if (offload_.nodes == 0) {
      Add({"c7x-log-nothing-offloaded", kError,
           said + ": all ran on the CPU, as it does without allowedNode.txt", which, "0"});
    } else if (!folder_.has_allowed_file) {
      Add({"c7x-log-other-folder", kWarning,
           said + ". At inference that line only echoes allowedNode.txt, so the board read another "
                  "folder than this one; "
                  "from the compiler, it means that the file was written or about to be",
           which});
    } else if (folder_.allowed &&
               (std::ssize(*folder_.allowed) != offload_.subgraphs || allowed != offload_.nodes)) {
      Add({"c7x-log-other-folder", kWarning,
           said + ", unlike allowedNode.txt: it is the log of another folder", which,
           std::to_string(offload_.nodes), std::to_string(allowed)});
    } else {
      Add({"c7x-log-offload", kNote,
           said + ". The runtime prints that before it uses the accelerator",
           "Do not take it for proof that the nets ran"});
    }
  }

  void ReportCreation(const std::vector<Finding>& in_folder) {
    for (const Finding& finding : in_folder) {
      if (finding.severity == kError && std::ranges::count(causes_, finding.id) == 0 &&
          IsOneOf(finding.id,
                  "c7x-version c7x-device c7x-mixed-nets c7x-float-net c7x-no-memory-plan "
                  "c7x-not-calibrated c7x-net-truncated c7x-net-invalid")) {
        causes_.push_back(finding.id);
      }
    }
    const bool version_fits = std::ranges::count(in_folder, "c7x-known-good", &Finding::id) > 0;
    const std::string why = !causes_.empty()
                                ? "For the cause, see " + Join(causes_, ", ")
                                : fmt::format(
                                      "Neither the log nor the folder shows why. Likeliest first: "
                                      "{}a float net or one without a memory plan; "
                                      "too little memory, of which the nets alone need {} bytes",
                                      version_fits ? ""
                                                   : "a compiler of another release than the "
                                                     "firmware's, which --known-good tests; ",
                                      folder_.net_bytes);
    Add({"c7x-log-node-create", kError,
         fmt::format("Line {} of the log says that the firmware refused a net: "
                     "TIVX_CMD_NODE_CREATE failed. Inference may "
                     "seem to run after that, but its outputs are never written. {}",
                     creation_line_, why),
         causes_.empty() ? kFirmwareLog : "Fix the findings named here first"});
  }

  // The last such line.
  struct Offload {
    int line = 0;
    int64_t subgraphs = 0, nodes = 0, total = -1;
  };

  const C7xFolderFacts& folder_;
  CheckReport& report_;
  std::set<std::string_view> seen_;
  std::vector<std::string> causes_;
  Offload offload_;
  int creation_line_ = 0;
  std::string other_error_;
};

}  // namespace

void CheckC7xLog(const Path& log, const C7xFolderFacts& folder, CheckReport& report) {
  const std::string text = ConsoleText(AsText(c7x::ReadTextFile(log)));
  const std::vector<Finding> in_folder = report.findings;
  LogChecker checker(folder, report);
  for (const TextLine& line : ReadLines(AsBytes(text))) checker.Read(line);
  checker.Conclude(in_folder);
}

}  // namespace bittrue::checks
