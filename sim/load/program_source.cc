#include "sim/load/program_source.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/error.h"
#include "base/lists.h"
#include "base/text.h"
#include "formats/ethosu/containers.h"
#include "formats/executorch/reader.h"
#include "formats/tosa/reader.h"
#include "sim/ethosu/ethosu_model.h"
#include "sim/load/model_file.h"
#include "sim/sample_inputs.h"
#include "sim/tosa/tosa_model.h"

namespace bittrue {
namespace {

std::vector<Path> TosaFilesIn(const Path& folder) {
  std::vector<Path> files = FilesUnder(folder);
  std::erase_if(files, [](const Path& file) {
    return Lowercase(file.extension().string()) != ".tosa" ||
           file.filename().string().starts_with('.');
  });
  std::ranges::sort(files);
  return files;
}

struct TosaSource {
  std::string file;
  std::shared_ptr<graph::Model> model;

  const graph::Subgraph& graph() const { return model->subgraphs[0]; }
};

// The exporter leaves its last graph under two names.
std::vector<TosaSource> ReadTosaSources(const api::ModelOptions& options) {
  const bool is_folder = options.content.empty() && is_directory(Path(options.model));
  std::vector<TosaSource> sources;
  std::set<Bytes> seen;
  for (const Path& path :
       is_folder ? TosaFilesIn(options.model) : std::vector<Path>{options.model}) {
    InFile(path.string(), [&] {
      const auto [file, is_new] = seen.insert(is_folder ? ReadFile(path) : ContentOf(options));
      if (is_new) sources.push_back({path.string(), tosa::ReadModel(*file)});
    });
  }
  return sources;
}

// One call of a delegate, as the program passes its tensors.
struct DelegateSite {
  int first = 0, end = 0;  // Its operator, and those after it that stand for its outputs.
  std::vector<int> inputs, outputs;
  const TosaSource* source = nullptr;
};

std::vector<DelegateSite> FindDelegateSites(const graph::Subgraph& graph) {
  std::vector<DelegateSite> sites;
  for (int index = 0; index < std::ssize(graph.operators); ++index) {
    const graph::Operator& op = graph.operators[index];
    if (op.name == ethosu::kOperatorName) {
      sites.push_back({index,
                       index + 1,
                       {op.inputs.begin() + ethosu::kFastScratchOperand + 1, op.inputs.end()},
                       op.outputs});
    } else if (!sites.empty() && sites.back().end == index &&
               (op.name == executorch::kDropPadding || executorch::IsLostOutput(op))) {
      DelegateSite& site = sites.back();
      ++site.end;
      for (const int padded : op.inputs) std::erase(site.outputs, padded);
      site.outputs.push_back(op.outputs[0]);
      std::ranges::sort(site.outputs);  // The reader numbers them in the order of the call.
    }
  }
  return sites;
}

std::string DescribeEnds(const graph::Subgraph& graph, const std::vector<int>& inputs,
                         const std::vector<int>& outputs) {
  const auto list = [&](const std::vector<int>& ends) {
    return Join(Mapped(ends, [&](int end) { return Describe(graph.tensors[end].info); }), "; ");
  };
  return fmt::format("({}) to ({})", list(inputs), list(outputs));
}

bool HasEndsOf(const TosaSource& source, const graph::Subgraph& program, const DelegateSite& site) {
  const auto alike = [&](int ours, int theirs) {
    const TensorInfo &a = program.tensors[ours].info, &b = source.graph().tensors[theirs].info;
    return a.elements() == b.elements() && a.bytes() == b.bytes();
  };
  return std::ranges::equal(site.inputs, source.graph().inputs, alike) &&
         std::ranges::equal(site.outputs, source.graph().outputs, alike);
}

// One delegate by itself, on made-up frames.
class DelegateTrial {
 public:
  DelegateTrial(const std::shared_ptr<const graph::Model>& program, const DelegateSite& site) {
    constexpr int kFrames = 4;
    const std::shared_ptr<graph::Model> alone = graph::EditableCopy(program);
    graph::Subgraph& graph = alone->subgraphs[0];
    graph.operators = {graph.operators.begin() + site.first, graph.operators.begin() + site.end};
    graph.inputs = site.inputs;
    graph.outputs = site.outputs;
    const std::shared_ptr<const Program> stream =
        ethosu::MakeModel(alone, {}, nullptr)->Compile({});
    inputs_ = SampleInputs(stream, kFrames);
    outputs_ = Simulate(stream, inputs_);
  }

  // The share of the outputs' bytes that the source has too.
  double Agreement(const TosaSource& source) const {
    const std::vector<Bytes> found = OutputsOf(source);
    double equal = 0, all = 0;
    for (size_t k = 0; k < found.size(); ++k) {
      equal += std::transform_reduce(found[k].begin(), found[k].end(), outputs_[k].begin(), 0.0,
                                     std::plus(), std::equal_to());
      all += static_cast<double>(found[k].size());
    }
    return equal / std::max(all, 1.0);
  }

  // The names of the source's outputs that the delegate gives in no place.
  std::vector<std::string> MissingOutputs(const TosaSource& source) const {
    const std::vector<Bytes> found = OutputsOf(source);
    std::vector<std::string> names;
    for (size_t k = 0; k < found.size(); ++k) {
      if (std::ranges::count(outputs_, found[k]) == 0)
        names.push_back(Printable(source.graph().tensors[source.graph().outputs[k]].info.name));
    }
    return names;
  }

 private:
  std::vector<Bytes> OutputsOf(const TosaSource& source) const {
    try {
      return Simulate(tosa::MakeModel(source.model, "")->Compile({}), inputs_);
    } catch (const Error&) {
      return {};  // If it is chosen all the same, its own run says why it fails.
    }
  }

  Inputs inputs_{{}};
  std::vector<Bytes> outputs_;
};

// Each source must be some delegate's. Only equal delegates may share one.
void AssignSources(const std::shared_ptr<const graph::Model>& program,
                   const std::vector<TosaSource>& sources, std::vector<DelegateSite>& sites) {
  const graph::Subgraph& graph = program->subgraphs[0];
  const std::string delegates = Counted(std::ssize(sites), "Ethos-U delegate");
  Require(sources.size() <= sites.size(),
          "the program has {}, and there are more sources: {}. Remove those of other exports, or "
          "give the program that they belong to",
          delegates, Join(Mapped(sources, &TosaSource::file), ", "));
  struct Match {
    double agreement;
    DelegateSite* site;
    const TosaSource* source;
  };
  std::vector<Match> matches;
  for (DelegateSite& site : sites) {
    std::optional<DelegateTrial> trial;
    for (const TosaSource& source : sources) {
      if (!HasEndsOf(source, graph, site)) continue;
      const auto fits = [&](const DelegateSite& other) { return HasEndsOf(source, graph, other); };
      if (!trial && std::ranges::count_if(sites, fits) > 1) trial.emplace(program, site);
      matches.push_back({trial ? trial->Agreement(source) : 1, &site, &source});
    }
  }
  std::ranges::stable_sort(matches, std::greater(), &Match::agreement);
  std::set<const TosaSource*> taken;
  for (const bool shares : {false, true}) {
    for (const Match& match : matches) {
      if (match.site->source == nullptr &&
          (shares ? match.agreement == 1 && taken.size() == sources.size()
                  : taken.insert(match.source).second))
        match.site->source = match.source;
    }
  }
  const auto describe = [](const TosaSource& one) {
    return DescribeEnds(one.graph(), one.graph().inputs, one.graph().outputs);
  };
  for (const DelegateSite& site : sites) {
    Require(
        site.source != nullptr, "expected a source for delegate {}, from {}, found {}{}",
        &site - sites.data(), DescribeEnds(graph, site.inputs, site.outputs),
        Join(Mapped(sources, describe), ", "),
        sites.size() > sources.size()
            ? fmt::format(". The program has {}: give a folder with the source of each", delegates)
            : "");
  }
}

// ExecuTorch keeps the debug file of its last delegate only.
void AddModulesWhereTheyFit(const std::string& debug_file, std::vector<TosaSource>& sources) {
  const tosa::Modules modules = tosa::ReadModules(debug_file);
  std::exception_ptr failure;
  bool fits_one = false;
  for (TosaSource& source : sources) {
    try {
      graph::Subgraph named = source.graph();
      tosa::AddModules(modules, debug_file, named);
      source.model->subgraphs[0] = std::move(named);
      fits_one = true;
    } catch (const Error&) {
      failure = std::current_exception();
    }
  }
  if (!fits_one) std::rethrow_exception(failure);
}

// The first graph keeps its numbers of tensors and operators. Those of the others follow, and then
// the program's own.
class Inliner {
 public:
  Inliner(const graph::Subgraph& program, const std::vector<DelegateSite>& sites)
      : program_(program), parts_(Mapped(sites, [](auto& site) { return site.source->graph(); })) {
    for (size_t k = 0; k < parts_.size(); ++k) Adopt(parts_[k], fmt::format("delegate_{}/", k));
    const int first = static_cast<int>(whole_.tensors.size());
    Adopt(program_, "");
    current_.resize(whole_.tensors.size());
    std::iota(current_.begin(), current_.end(), 0);
    int next = 0;
    for (size_t k = 0; k <= sites.size(); ++k) {
      for (; next < (k < sites.size() ? sites[k].first : std::ssize(program_.operators)); ++next)
        Add(program_.operators[next]);
      if (k == sites.size()) break;
      graph::Subgraph& part = parts_[k];
      for (size_t i = 0; i < part.inputs.size(); ++i)
        Pass(first + sites[k].inputs[i], part.inputs[i]);
      for (const graph::Operator& op : part.operators) Add(op);
      for (size_t i = 0; i < part.outputs.size(); ++i)
        Return(part.outputs[i], first + sites[k].outputs[i]);
      next = sites[k].end;
    }
    whole_.inputs = program_.inputs;
    whole_.outputs = Mapped(program_.outputs, [&](int tensor) { return current_[tensor]; });
  }

  const graph::Subgraph& whole() const { return whole_; }

 private:
  // A name that is taken gets the prefix.
  void Adopt(graph::Subgraph& part, const std::string& prefix) {
    std::vector<int> numbers(part.tensors.size());
    std::iota(numbers.begin(), numbers.end(), whole_.tensors.size());
    graph::Renumber(part, numbers);
    for (graph::Tensor& tensor : part.tensors) {
      if (!names_.insert(tensor.info.name).second) tensor.info.name.insert(0, prefix);
    }
    Append(whole_.tensors, part.tensors);
    const int first = next_index_;
    for (graph::Operator& op : part.operators) {
      if (op.origin) next_index_ = std::max(next_index_, (op.origin->index += first) + 1);
    }
  }

  void Add(graph::Operator op) {
    for (int& tensor : op.inputs) tensor = current_[tensor];
    if (!op.origin) op.origin = {next_index_++, op.name};
    whole_.operators.push_back(std::move(op));
  }

  // From here on `to` has the bytes of `from`. Returns whether one tensor can be both.
  bool Pass(int from, int to) {
    from = current_[from];
    const TensorInfo &given = whole_.tensors[from].info, &wanted = whole_.tensors[to].info;
    const bool is_same = given.type == wanted.type && given.shape == wanted.shape;
    if (is_same) current_[to] = from;
    if (!is_same) Add({.name = std::string(executorch::kView), .inputs = {from}, .outputs = {to}});
    return is_same;
  }

  // The program knows what a result's values mean, and how its axes are meant.
  void Return(int from, int to) {
    if (!Pass(from, to)) return;
    graph::Tensor& result = whole_.tensors[current_[to]];
    const graph::Tensor& own = whole_.tensors[to];
    result.info.quantization = own.info.quantization;
    result.axis_order = own.axis_order;
    result.is_planar = own.is_planar;
  }

  graph::Subgraph program_, whole_;
  std::vector<graph::Subgraph> parts_;
  std::vector<int> current_;  // For each tensor, the one that stands for it.
  std::set<std::string> names_;
  int next_index_ = 0;
};

}  // namespace

bool NamesTosaSources(const api::ModelOptions& source) {
  if (!source.content.empty()) return tosa::HasIdentifier(AsBytes(source.content));
  std::error_code absent;
  if (is_directory(Path(source.model), absent)) return !TosaFilesIn(source.model).empty();
  return is_regular_file(Path(source.model), absent) &&
         tosa::HasIdentifier(InputFile(source.model).Head(8));
}

std::unique_ptr<Model> OpenProgramSource(const std::shared_ptr<const graph::Model>& program,
                                         const api::ModelOptions& source) {
  const graph::Subgraph& graph = program->subgraphs[0];
  std::vector<TosaSource> sources = ReadTosaSources(source);
  if (!source.modules.empty()) AddModulesWhereTheyFit(source.modules, sources);
  std::vector<DelegateSite> sites = FindDelegateSites(graph);
  const std::shared_ptr<graph::Model> whole = graph::EditableCopy(program);
  InFile(source.model, [&] { AssignSources(program, sources, sites); });
  whole->subgraphs[0] = Inliner(graph, sites).whole();
  whole->metadata.clear();
  whole->other_entry_points.clear();  // The program itself says so, and what its reader noted.
  std::vector<std::string>& notes = whole->notes = {};
  for (const DelegateSite& site : sites) {
    whole->files.emplace_back(site.source->file);
    const auto ops = std::span(graph.operators).subspan(site.first, site.end - site.first);
    // The outputs after a lost one move up, so only values show which it is.
    if (std::ranges::any_of(ops, executorch::IsLostOutput)) {
      for (const std::string& name : DelegateTrial(program, site).MissingOutputs(*site.source))
        notes.push_back(fmt::format("delegate {} has lost its source's output '{}'",
                                    &site - sites.data(), name));
    }
    if (sites.size() > 1)
      notes.push_back(
          fmt::format("the source of delegate {} is {}", &site - sites.data(), site.source->file));
  }
  if (const auto kernels = std::ranges::count_if(graph.operators, executorch::IsKernel);
      kernels > 0) {
    notes.push_back(fmt::format(
        "TOSA has no source for the program's {} on the CPU, so both sides run the same ones",
        Counted(kernels, "operator")));
  }
  // The graphs' data must live as long as the whole.
  const auto owner =
      std::make_shared<std::pair<std::shared_ptr<graph::Model>, std::vector<TosaSource>>>(
          whole, std::move(sources));
  return tosa::MakeModel({owner, whole.get()}, source.model);
}

}  // namespace bittrue
