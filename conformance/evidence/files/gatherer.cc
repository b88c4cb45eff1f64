// Reads each file in the form that it has, and accounts for the others.
#include <algorithm>
#include <stdexcept>

#include "base/error.h"
#include "base/text.h"
#include "conformance/evidence/files/array_file.h"
#include "conformance/evidence/files/binary_evidence.h"
#include "conformance/evidence/files/dump_layout.h"
#include "conformance/evidence/files/other_files.h"
#include "conformance/evidence/files/read.h"
#include "conformance/evidence/files/text_files.h"
#include "formats/dumps/hex_records.h"
#include "formats/dumps/npy.h"
#include "formats/dumps/zip.h"
#include "formats/logs/log.h"
#include "formats/logs/numbers.h"

namespace bittrue {
namespace {

constexpr char kNothingRecognised[] =
    "nothing in it is recognised as a tensor's values or checksum";
constexpr char kUnknownForm[] =
    "the simulation has no such values: they lie inside a layer, or their layer is not simulated";

class Gatherer {
 public:
  Gatherer(const Program& program, int64_t frames, const ReadOptions& options,
           Expectation& expectation)
      : program_(program),
        frames_(frames),
        options_(options),
        expectation_(expectation),
        finder_(program),
        logs_(program, frames, options, expectation, evidence_) {
    // The general forms would take a target's own files for noise.
    if (program.traces && options.target_files == nullptr)
      throw std::logic_error("no reader was given for the traces of " + program.target);
    if (!options.heading.empty()) CompileHeadingPattern(options.heading);
    for (const Layer& layer : program.layers) {
      for (const TensorId id : layer.outputs)
        sizes_.insert({program.info(id).bytes(), program.info(id).bytes() * frames});
      if (!layer.not_simulated.empty())
        not_simulated_.insert(layer.outputs.begin(), layer.outputs.end());
    }
    sizes_.erase(0);
  }

  Evidence Gather(const std::vector<DumpFile>& files) {
    // The first row that takes a file has it.
    using Form = bool (Gatherer::*)(const Entry&);
    constexpr std::array<Form, 9> kForms = {
        &Gatherer::TakeFileOfTheCall, &Gatherer::TakeExpectedValues, &Gatherer::TakeTrace,
        &Gatherer::TakeSideFile,      &Gatherer::TakeArchive,        &Gatherer::TakeRecording,
        &Gatherer::TakeText,          &Gatherer::TakeNamedArray,     &Gatherer::TakeOther};
    is_only_file_ = files.size() == 1;
    for (const DumpFile& file : files) {
      const Entry entry{file, nullptr, Lowercase(file.path.extension().string())};
      for (const Form form : kForms) {
        if ((this->*form)(entry)) break;
      }
    }
    // Names mean something only together.
    NumberFrames();
    numbers_ = options_.match == MatchBy::kAuto ? ReadingOfNumbers() : options_.match;
    for (const Entry& entry : named_) entry.is_text ? AttachText(entry) : AttachArray(entry);
    std::erase_if(evidence_.dumps, [&](const auto& entry) {
      if (program_.tensors[entry.first].storage != Storage::kOpaque) return false;
      for (const Dump& dump : entry.second)
        evidence_.account.AddUnread(dump.location(), kUnknownForm);
      return true;
    });
    AccountForTheSimulator(program_, evidence_);
    return std::move(evidence_);
  }

 private:
  // A file, or a member of an archive.
  struct Entry : DumpFile {
    std::shared_ptr<const Bytes> content;  // Null for a file of its own.
    std::string extension;
    bool is_text = false;
    DumpName name;
    std::optional<int64_t> frame;  // As its path says.
  };

  bool Leave(const Entry& entry, std::string reason, bool may_be_a_dump) {
    Account& account = evidence_.account;
    may_be_a_dump || entry.given_alone ? account.AddUnread({entry.path.string()}, std::move(reason))
                                       : account.AddNoise({entry.path.string()}, std::move(reason));
    return true;
  }

  bool TakeFileOfTheCall(const Entry& entry) {
    const auto is_it = [&](const Path& own) {
      return own.filename() == entry.path.filename() && IsSamePlace(own, entry.path);
    };
    const bool of_model = is_it(program_.file) || std::ranges::any_of(program_.files, is_it);
    if (entry.given_alone || !(of_model || std::ranges::any_of(options_.inputs, is_it)))
      return false;
    return Leave(entry, of_model ? "it belongs to the model" : "it is the input", false);
  }

  bool TakeExpectedValues(const Entry& entry) {
    // TI's tools call the outputs that a board saved "_ref".
    const bool from_a_board = program_.traces && entry.path.stem().string().ends_with("_ref");
    const Owner owner = OwnerOf(entry);
    if (options_.takes_expected_values || from_a_board || owner == Owner::kDevice ||
        !finder_.ByName({entry.path.stem().string()}, entry.relative).empty())
      return false;
    return Leave(entry,
                 "its name says that it holds expected values, and not the device's; if it does "
                 "not, rename it",
                 owner == Owner::kUnclear && NameOf(entry.path.stem().string()).claims_a_tensor());
  }

  bool TakeSideFile(const Entry& entry) {
    return !entry.given_alone && IsSideFile(entry.path) &&
           finder_.ByName({entry.path.stem().string()}, entry.relative).empty() &&
           Leave(entry, "it describes another file", false);
  }

  bool TakeTrace(const Entry& entry) {
    return program_.traces && entry.is_regular &&
           options_.target_files(program_, entry, IsText(entry), frames_, options_.match,
                                 evidence_);
  }

  bool TakeArchive(const Entry& entry) {
    if (entry.extension != ".npz") return false;
    std::map<std::string, Bytes> members =
        InFile(entry.path.string(), [&] { return ReadZip(ReadFile(entry.path)); });
    if (members.empty()) Leave(entry, "the archive is empty", false);
    for (auto& [member, data] : members) {
      // np.savez numbers the arrays that have no name.
      const char* kind = members.size() == program_.outputs.size() ? "output_" : "layer_";
      const Path name = member.starts_with("arr_") ? kind + member.substr(4) : member;
      const Entry inner{
          {entry.path / name.relative_path(), name, members.size() == 1 && entry.given_alone},
          std::make_shared<const Bytes>(std::move(data)),
          ".npy"};
      if (!TakeExpectedValues(inner)) Name(inner, false);
    }
    return true;
  }

  bool TakeRecording(const Entry& entry) {
    if (!options_.may_be_recordings) return false;
    std::optional<LayerByLayer> recording = OpenRecording(entry);
    if (!recording) return false;
    InFile(entry.path.string(), [&] {
      AttachRecording(program_, std::move(*recording), entry.path.string(), frames_, evidence_);
    });
    return true;
  }

  bool IsText(const Entry& entry) const { return IsTextFile(entry.path, entry.extension, sizes_); }

  bool TakeText(const Entry& entry) {
    return entry.is_regular && IsText(entry) && Name(entry, true);
  }

  bool TakeNamedArray(const Entry& entry) {
    return (HasArrayExtension(entry.path) || entry.given_alone ||
            (entry.is_regular && HasHexRecords(InputFile(entry.path).Head(4096)))) &&
           Name(entry, false);
  }

  bool TakeOther(const Entry& entry) {
    const DumpName name = NameOf(entry.path.stem().string());
    const bool named =
        name.only_index && !name.number &&
        !finder_.Find(name, entry.relative, MatchBy::kAuto, MatchBy::kAuto).candidates.empty();
    static const std::set<std::string> kPictures = {".png", ".jpg", ".jpeg", ".svg", ".pdf"};
    const bool may_be =
        !kPictures.contains(entry.extension) &&
        (named || name.layer || name.tensor || HasATensorsSize(entry) || PacksDumps(entry.path));
    return Leave(
        entry, "it is not a .npy, .npz, raw or text file; unpack it, or if it is raw, name it .bin",
        may_be);
  }

  static DumpName NameOf(const std::string& stem) {
    return ParseDumpName(stem + ".bin").value_or(DumpName{});
  }

  bool Name(Entry entry, bool is_text) {
    entry.is_text = is_text;
    entry.name = NameOf(entry.path.stem().string());
    // layer_3/output_0.bin
    const std::string folder = entry.relative.parent_path().filename().string();
    if (entry.name.only_index && (entry.name.model_output || entry.name.model_input) &&
        NameOf(folder).layer)
      entry.name = NameOf(folder + "_" + entry.name.stem);
    has_output_0_ |= entry.name.model_output == 0;
    named_.push_back(std::move(entry));
    return true;
  }

  // frame_2/output_0.bin, run2.log, and output_2.bin where the model has one output.
  void NumberFrames() {
    const bool outputs_count = program_.outputs.size() == 1 && frames_ > 1 &&
                               std::ranges::any_of(named_, [](const Entry& entry) {
                                 return entry.name.only_index && entry.name.model_output > 0;
                               });
    std::vector<std::optional<FrameInPath>> found;
    std::set<int64_t> numbers;
    for (const Entry& entry : named_) {
      std::optional<FrameInPath>& frame = found.emplace_back();
      if (finder_.ByName(entry.name, entry.relative).empty() || entry.relative.has_parent_path())
        frame = FindFrameInPath(entry.path);
      if (!frame && outputs_count && entry.name.only_index && entry.name.model_output)
        frame = {*entry.name.model_output, "output"};
      if (frame) numbers.insert(frame->number);
    }
    if (numbers.empty()) return;
    evidence_.inferences = std::max(evidence_.inferences, std::ssize(numbers));
    const int64_t base = !numbers.contains(0) && (numbers.contains(frames_) ||
                                                  (numbers.contains(1) && numbers.size() > 1))
                             ? 1
                             : 0;
    all_frames_are_named_ =
        std::ssize(numbers) == frames_ && *numbers.rbegin() == frames_ - 1 + base;
    for (size_t k = 0; k < named_.size(); ++k) {
      const std::optional<FrameInPath>& frame = found[k];
      if (!frame) continue;
      if (finder_.ByName(named_[k].name, named_[k].relative).empty())
        named_[k].name = NameOf(frame->stem);
      if (frames_ > 1 && (numbers.size() > 1 || frame->says_frame))
        named_[k].frame = frame->number - base;
    }
  }

  bool HasATensorsSize(const Entry& entry) const {
    std::error_code error;
    const size_t size = entry.content ? entry.content->size() : file_size(entry.path, error);
    const auto fits = [&](TensorId id) { return Fits(entry, id); };
    if (entry.extension == ".npy") {
      return std::ranges::any_of(program_.layers, [&](const Layer& layer) {
        return std::ranges::any_of(layer.outputs, fits);
      });
    }
    if (const std::optional<size_t> bytes = error ? std::nullopt : SizeOfRecords(entry.path))
      return sizes_.contains(*bytes) ||
             (program_.memory_map && std::cmp_equal(*bytes, program_.memory_map->bytes));
    return sizes_.contains(size) ||
           (entry.extension == ".bin" && ((size % 4 == 0 && sizes_.contains(size / 4)) ||
                                          std::ranges::any_of(program_.outputs, fits)));
  }

  bool IsAnInput(const Entry& entry) const {
    return std::ranges::any_of(program_.inputs, [&](TensorId id) {
      return Fits(entry, id) &&
             std::ranges::equal(Open(entry, id).frames.Read(0), expectation_.Of(id, 0));
    });
  }

  OpenedArray Open(const Entry& entry, TensorId id) const {
    return OpenArray({entry.path, entry.content}, program_.info(id),
                     TransposedShape(program_.tensors[id]), frames_);
  }

  bool Fits(const Entry& entry, TensorId id) const {
    try {
      if (!entry.is_text) return Open(entry, id).frames.count() > 0;
      const auto [count, is_new] = counts_.try_emplace(entry.path);
      if (is_new) count->second = logs_.CountValues(AsText(ReadDumpText(entry.path)));
      const TensorInfo& tensor = program_.info(id);
      return count->second == tensor.elements() || count->second == tensor.elements() * frames_ ||
             std::cmp_equal(count->second, tensor.bytes());
    } catch (const Error&) {
      return false;
    }
  }

  // One dump numbers all its files in one way: the way under which more of them fit.
  MatchBy ReadingOfNumbers() const {
    int operator_votes = 0;
    for (const Entry& entry : named_) {
      for (const MatchBy reading : {MatchBy::kOperator, MatchBy::kTensor}) {
        if (!entry.name.number) break;
        const std::vector<TensorId> ids =
            finder_.Find(entry.name, entry.relative, reading, reading).candidates;
        if (std::ranges::any_of(ids, [&](TensorId id) { return Fits(entry, id); }))
          operator_votes += reading == MatchBy::kOperator ? 1 : -1;
      }
    }
    if (operator_votes == 0) return MatchBy::kAuto;
    return operator_votes > 0 ? MatchBy::kOperator : MatchBy::kTensor;
  }

  // The one tensor that an entry's name means, or why there is none.
  TensorFinder::Result TensorOf(const Entry& entry) const {
    TensorFinder::Result found = finder_.Find(entry.name, entry.relative, options_.match, numbers_);
    std::vector<TensorId> ids = found.candidates;
    if (ids.empty()) return found;
    if (ids.size() > 1) std::erase_if(ids, [&](TensorId id) { return !Fits(entry, id); });
    if (ids.empty()) ids = {found.candidates[0]};  // Opening it says what is wrong.
    if (ids.size() > 1) {
      return {{},
              fmt::format("it could be {}, or {}; rename it to tensor_<index>, or use --match "
                          "op, tensor or name",
                          DescribeTensor(program_, ids[0]), DescribeTensor(program_, ids[1])),
              false,
              true};
    }
    const Storage storage = program_.tensors[ids[0]].storage;
    if (storage != Storage::kNone && storage != Storage::kState) return {ids};
    return {{},
            fmt::format("{} {}", DescribeTensor(program_, ids[0]),
                        storage == Storage::kNone ? "never holds data"
                                                  : "is a variable, not a layer's output"),
            storage == Storage::kNone,
            true};
  }

  void AttachText(const Entry& entry) {
    const TensorFinder::Result found = TensorOf(entry);
    const std::string stem = PlainForm(entry.name.stem);
    // A number alone may be a date or a count, so the values must bear it out.
    const bool named = !found.candidates.empty() &&
                       (!entry.name.number || Fits(entry, found.candidates[0]) || !is_only_file_);
    const bool readable = entry.given_alone || named || MayHoldPrintedValues(stem, entry.extension);
    const LogSource source{entry.path.string(), named ? found.candidates[0] : kNoTensor,
                           entry.frame, entry.given_alone || is_only_file_,
                           entry.given_alone ? !IsSourceExtension(entry.extension)
                                             : IsConsoleExtension(entry.extension)};
    const Bytes text = readable ? ReadDumpText(entry.path) : Bytes();
    if (IsAReportOrADescription(AsText(text))) {
      Leave(entry, "it is a report or a description, and holds none of the device's values", false);
      return;
    }
    if (readable && logs_.Add(AsText(text), source)) return;
    // "output.log" is also what any program's messages are called.
    const bool claims = (entry.name.claims_a_tensor() || named) &&
                        !(IsConsoleExtension(entry.extension) &&
                          (entry.name.number || !std::ranges::any_of(stem, ::isdigit)));
    Leave(entry, found.candidates.empty() && claims ? found.why_none : kNothingRecognised,
          claims || found.ambiguous);
  }

  void AttachArray(const Entry& entry) {
    TensorFinder::Result found = TensorOf(entry);
    const DumpName& name = entry.name;
    const bool nameless = found.candidates.empty() && !found.ambiguous && !name.claims_a_tensor() &&
                          !name.model_input;
    if ((nameless || name.number) && found.candidates.empty() && IsArena(entry))
      return evidence_.arenas.push_back(entry.path);
    // A file whose name says nothing is the model's final output, and "output.bin" may be all of
    // them.
    const bool may_be_joined = (nameless && (entry.given_alone || is_only_file_ || entry.frame)) ||
                               (name.model_output && std::ranges::none_of(name.stem, ::isdigit) &&
                                !found.candidates.empty());
    if (may_be_joined && program_.outputs.size() == 1 && Fits(entry, program_.outputs[0])) {
      found.candidates = program_.outputs;
    } else if (may_be_joined && (found.candidates.empty() || !Fits(entry, found.candidates[0])) &&
               AttachJoined(entry, nameless)) {
      return;
    }
    if (found.candidates.empty()) {
      Leave(entry, found.why_none,
            !found.holds_no_data && (found.ambiguous || name.claims_a_tensor() ||
                                     (HasATensorsSize(entry) && !IsAnInput(entry))));
      return;
    }
    const TensorId id = found.candidates[0];
    // Its stored shape may be only a placeholder.
    if ((not_simulated_.contains(id) || program_.tensors[id].storage == Storage::kOpaque) &&
        !Fits(entry, id))
      return evidence_.account.AddUnread({entry.path.string()}, kUnknownForm);
    OpenedArray opened = InFile(entry.path.string(), [&] {
      return AtPlace("dump of " + DescribeTensor(program_, id), [&] { return Open(entry, id); });
    });
    if (!opened.doubt.empty())
      return evidence_.account.AddUnread({entry.path.string()}, opened.doubt);
    if (!opened.note.empty() && ++noted_ <= 3)
      evidence_.notes.push_back(fmt::format("{}: {}", entry.path.string(), opened.note));
    Dump dump{entry.path.string(), std::move(opened.frames)};
    dump.transposed = opened.transposed;
    if (opened.guessed) dump.guess = "it was " + opened.note + "; save it in the tensor's own type";
    if (nameless && IsAlsoALayersSize(id))
      dump.guess = "only its size says that it is the output; name it output_0 or layer_<index>";
    if (name.model_output > 0 && !has_output_0_)
      dump.guess = "there is no output_0, so the files may count from 1";
    Add(entry, id, std::move(dump));
  }

  bool IsAlsoALayersSize(TensorId output) const {
    return std::ranges::any_of(program_.layers, [&](const Layer& layer) {
      return std::ranges::any_of(layer.outputs, [&](TensorId id) {
        return id != output && program_.info(id).bytes() == program_.info(output).bytes();
      });
    });
  }

  bool IsArena(const Entry& entry) const {
    std::error_code error;
    return program_.memory_map && !entry.content &&
           (Lowercase(entry.name.stem).find("arena") != std::string::npos ||
            file_size(entry.path, error) == program_.memory_map->bytes);
  }

  bool AttachJoined(const Entry& entry, bool nameless) {
    if (entry.content || npy::HasMagic(InputFile(entry.path).Head(8))) return false;
    const JoinedOutputs joined = OpenJoinedOutputs(program_, entry.path, frames_);
    const bool is_inner =
        nameless && HasATensorsSize(entry) && (joined.padding > 0 || joined.surplus > 0);
    if (joined.outputs.empty() || is_inner) return false;
    for (size_t k = 0; k < joined.outputs.size(); ++k) {
      Dump dump{entry.path.string(), joined.outputs[k]};
      if (joined.outputs.size() > 1 && frames_ > 1)
        dump.guess =
            "it is taken to hold all outputs of one frame, and then the next; save a file for each "
            "output";
      if (joined.surplus > 0 || (joined.padding > 0 && (frames_ > 1 || joined.outputs.size() > 1)))
        dump.guess = "its size is not that of the outputs";
      if (program_.info(program_.outputs[k]).bytes() > 0)
        Add(entry, program_.outputs[k], std::move(dump));
    }
    evidence_.inferences = std::max(evidence_.inferences, joined.inferences);
    if (joined.surplus > 0) {
      Leave(entry,
            fmt::format("{} follow the outputs, which is more than an alignment; cut them off, or "
                        "give the input of each inference",
                        Counted(static_cast<int64_t>(joined.surplus), "byte")),
            true);
    } else if (joined.padding > 0) {
      evidence_.notes.push_back(fmt::format("{}: taken as the outputs, and then {} of padding",
                                            entry.path.string(),
                                            Counted(static_cast<int64_t>(joined.padding), "byte")));
    }
    return true;
  }

  void Add(const Entry& entry, TensorId id, Dump dump) {
    const bool whole = dump.frames.count() == frames_;
    dump.first_frame = whole ? 0 : entry.frame.value_or(0);
    dump.frame_is_assumed = !whole && !(entry.frame && all_frames_are_named_);
    if (dump.first_frame < 0 || dump.end_frame() > frames_) {
      Leave(entry,
            fmt::format("its path says frame {}, but the input has {}", dump.first_frame,
                        Counted(frames_, "frame")),
            true);
    } else {
      evidence_.dumps[id].push_back(std::move(dump));
    }
  }

  const Program& program_;
  int64_t frames_;
  const ReadOptions& options_;
  Expectation& expectation_;
  TensorFinder finder_;
  Evidence evidence_;
  LogGatherer logs_;
  std::set<size_t> sizes_;  // Of a layer's output, in one frame and in all.
  std::set<TensorId> not_simulated_;
  std::vector<Entry> named_;
  MatchBy numbers_ = MatchBy::kAuto;  // What a number without a keyword counts.
  bool is_only_file_ = false, all_frames_are_named_ = false, has_output_0_ = false;
  int noted_ = 0;

  mutable std::map<Path, int64_t> counts_;  // Of the values in a text.
};

}  // namespace

Evidence GatherFiles(const Program& program, const std::vector<DumpFile>& files, int64_t frames,
                     const ReadOptions& options, Expectation& expectation) {
  return Gatherer(program, frames, options, expectation).Gather(files);
}

}  // namespace bittrue
