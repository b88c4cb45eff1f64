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
#include "sim/ethosu/layout.h"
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

// Of several sources with the ends of one delegate, the one that comes nearest to its values.
const TosaSource* NearestSource(const std::shared_ptr<const graph::Model>& program,
                                const DelegateSite& site,
                                const std::vector<const TosaSource*>& candidates) {
  const std::shared_ptr<graph::Model> alone = graph::EditableCopy(program);
  graph::Subgraph& graph = alone->subgraphs[0];
  graph.operators = {graph.operators.begin() + site.first, graph.operators.begin() + site.end};
  graph.inputs = site.inputs;
  graph.outputs = site.outputs;
  const std::shared_ptr<const Program> stream = ethosu::MakeModel(alone, {}, nullptr)->Compile({});
  const Inputs inputs = SampleInputs(stream, 2);
  const std::vector<Bytes> wanted = Simulate(stream, inputs);
  const std::vector<int64_t> agreement = Mapped(candidates, [&](const TosaSource* source) {
    int64_t equal = 0;
    try {
      const std::vector<Bytes> found =
          Simulate(tosa::MakeModel(source->model, "")->Compile({}), inputs);
      for (size_t k = 0; k < found.size(); ++k) {
        equal += std::transform_reduce(found[k].begin(), found[k].end(), wanted[k].begin(),
                                       int64_t{1}, std::plus(), std::equal_to());
      }
    } catch (const Error&) {
      return int64_t{0};  // If it is chosen all the same, its own run says why it fails.
    }
    return equal;
  });
  return candidates[std::ranges::max_element(agreement) - agreement.begin()];
}

// ExecuTorch keeps the debug file of its last delegate only.
void AddModulesWhereTheyFit(const std::string& debug_file, std::vector<TosaSource>& sources) {
  std::exception_ptr failure;
  bool fits_one = false;
  for (TosaSource& source : sources) {
    try {
      graph::Subgraph named = source.graph();
      tosa::AddModules(debug_file, named);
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
  InFile(source.model, [&] {
    Require(!sites.empty(), "the program has no Ethos-U delegate that this could be the source of");
    for (DelegateSite& site : sites) {
      std::vector<const TosaSource*> candidates;
      for (const TosaSource& one : sources) {
        if (HasEndsOf(one, graph, site)) candidates.push_back(&one);
      }
      const auto describe = [](const TosaSource& one) {
        return DescribeEnds(one.graph(), one.graph().inputs, one.graph().outputs);
      };
      Require(
          !candidates.empty(), "expected a source for delegate {}, from {}, found {}{}",
          &site - sites.data(), DescribeEnds(graph, site.inputs, site.outputs),
          Join(Mapped(sources, describe), ", "),
          sites.size() > sources.size()
              ? fmt::format(". The program has {} delegates: give a folder with the source of each",
                            sites.size())
              : "");
      site.source =
          candidates.size() == 1 ? candidates[0] : NearestSource(program, site, candidates);
    }
  });
  whole->subgraphs[0] = Inliner(graph, sites).whole();
  whole->metadata.clear();
  std::vector<std::string> notes;
  for (const DelegateSite& site : sites) {
    whole->files.emplace_back(site.source->file);
    if (sources.size() > 1 || sites.size() > 1)
      notes.push_back(
          fmt::format("the source of delegate {} is {}", &site - sites.data(), site.source->file));
  }
  if (const auto kernels = std::ranges::count_if(graph.operators, executorch::IsKernel);
      kernels > 0) {
    notes.push_back(fmt::format(
        "TOSA has no source for the program's {} on the CPU, so the source shares those",
        Counted(kernels, "operator")));
  }
  // The graphs' data must live as long as the whole.
  const auto owner =
      std::make_shared<std::pair<std::shared_ptr<graph::Model>, std::vector<TosaSource>>>(
          whole, std::move(sources));
  return tosa::MakeModel({owner, whole.get()}, source.model, std::move(notes));
}

}  // namespace bittrue
