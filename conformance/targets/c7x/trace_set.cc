#include "conformance/targets/c7x/trace_set.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "base/limits.h"
#include "base/text.h"
#include "formats/logs/log.h"

namespace bittrue::c7x {
namespace {

bool Names(const std::string& base, const Subgraph& subgraph) {
  return !subgraph.files.name.empty() &&
         (base == subgraph.files.name || base.ends_with("trace_" + subgraph.files.name + "_"));
}

// In floating point, since a name may give any sizes.
double Elements(const Shape& shape) {
  double count = 1;
  for (const int size : shape) count *= size;
  return count;
}

}  // namespace

std::string TraceFiles::source() const {
  return bands[0].path.string() +
         (bands.size() > 1 ? fmt::format(" and {} of other cores", bands.size() - 1) : "");
}

Trace ReadAs(const TraceFiles& files, const Tensor& tensor) {
  Trace trace = ReadTrace(files.bands, tensor.shape);
  const ElementType type = files.floats ? ElementType::kFloat32 : tensor.type;
  InFile(files.bands[0].path.string(), [&] {
    Require(trace.element_bytes == SizeOf(type), "expected {} for data id {}, found elements of {}",
            Name(type), tensor.id, Counted(static_cast<int64_t>(trace.element_bytes), "byte"));
  });
  return trace;
}

TraceSet::TraceSet(const std::vector<Path>& paths) {
  std::map<std::tuple<Path, std::string, int, bool>, TraceFiles> banded;
  std::vector<DumpFile> others;
  for (const DumpFile& file : ListDumpFiles(paths)) {
    const std::string file_name = file.path.filename().string();
    const std::optional<TraceName> name = ParseTraceName(file_name);
    const Path folder = file.path.parent_path();
    if (name && name->kind != TraceName::Kind::kPadded) {
      const bool floats = name->kind == TraceName::Kind::kFloat;
      TraceFiles files{name->base, name->id, floats};
      TraceFiles& group =
          name->core == 0
              ? files
              : banded.try_emplace({folder, name->base, name->id, floats}, files).first->second;
      group.bands.push_back({file.path, name->core, name->shape});
      if (name->core == 0) traces_.emplace(name->id, files);
      bases_.insert(name->base);
    } else if (file_name.ends_with(kLayerInfoEnding) ||
               (IsNamedAsNet(file.path) && folder.filename() != kScratch)) {
      listings_.push_back(file.path);
    } else if (name) {
      others_.AddNoise({file.path.string()}, "it is a padded buffer");
    } else {
      others.push_back(file);
    }
  }
  for (auto& [key, group] : banded) AddGroup(std::move(group));
  if (empty()) return;
  for (const DumpFile& file : others) AddOther(file);
}

void TraceSet::AddOther(const DumpFile& file) {
  const std::string source = file.path.string(), name = file.path.filename().string();
  const bool is_artifact = Contains(name, "_tidl_") || Contains(name, "_calib_") ||
                           name.starts_with("tidl_net_") || name.starts_with("tidl_io_");
  const DumpName parsed = ParseDumpName(file.path).value_or(DumpName{});
  const bool names_a_tensor =
      !is_artifact && (parsed.layer || parsed.tensor || parsed.model_output);
  if (!is_artifact && (names_a_tensor || file.given_alone) && OwnerOf(file) == Owner::kDevice &&
      Lowercase(file.path.extension().string()) != ".log")
    other_dumps_.push_back(file);
  others_.items.push_back(
      {file.given_alone || names_a_tensor ? Account::Use::kUnread : Account::Use::kNoise,
       {source},
       is_artifact ? "it is one of the artifacts" : "it is not named as a C7x trace is"});
  if (Lowercase(file.path.extension().string()) != ".log") return;
  InFile(source, [&] {
    limits::kTextBytes.Check(InputFile(file.path).size(), "the text");
    for (LogFailure& failure : ReadLog(AsText(ReadFile(file.path))).failures)
      others_.failures.push_back({{source, failure.line, failure.line}, std::move(failure.text)});
  });
}

// Files of earlier models stay in the folder, so one core may have several of an id.
void TraceSet::AddGroup(TraceFiles group) {
  std::ranges::stable_sort(group.bands, {}, &Band::core);
  const auto one_per_core = [](const std::vector<Band>& bands) {
    return std::ranges::adjacent_find(bands, {}, &Band::core) == bands.end();
  };
  std::map<Shape, std::vector<Band>> parts;
  const bool joins = one_per_core(group.bands) && JoinedShape(group.bands);
  for (const Band& band : group.bands) {
    Shape row = band.shape;
    row[row.size() - 2] = 1;
    parts[joins ? Shape() : row].push_back(band);
  }
  for (const auto& [row, bands] : parts) {
    group.bands = bands;
    if (one_per_core(bands) && JoinedShape(bands)) {
      traces_.emplace(group.id, group);
    } else {
      others_.AddUnread(
          {group.source()},
          "one core has several files of this data id: empty the folder and trace again");
    }
  }
}

std::vector<Subgraph> TraceSet::ReadListings() const {
  std::vector<Subgraph> subgraphs;
  std::set<Path> read;
  for (const bool texts : {false, true}) {
    for (const Path& path : listings_) {
      if (path.string().ends_with(kLayerInfoEnding) != texts || read.contains(path)) continue;
      const Subgraph& subgraph = subgraphs.emplace_back(std::move(ReadSubgraphs(path)[0]));
      read.insert(subgraph.read.begin(), subgraph.read.end());
    }
  }
  return subgraphs;
}

void TraceSet::LeaveThoseOf(const Subgraph& other) {
  for (const auto& [id, files] : traces_) {
    if (Names(files.base, other)) Leave(files, "it is of another subgraph", Account::Use::kNoise);
  }
}

std::vector<Subgraph> TraceSet::GuessListings() const {
  std::vector<Subgraph> subgraphs;
  for (const std::string& base : bases_) {
    Subgraph& subgraph = subgraphs.emplace_back(Subgraph{{base}});
    for (const auto& [id, files] : traces_) {
      if (files.base == base && (subgraph.layers.empty() || subgraph.layers.back().id != id))
        subgraph.layers.push_back(
            {.index = id, .id = id, .name = fmt::format("{}{:04}", base, id)});
    }
  }
  return subgraphs;
}

std::string TraceSet::WhyNotOf(const std::string& base, const std::vector<Subgraph>& all,
                               const Subgraph& subgraph) const {
  if (Names(base, subgraph)) return "";
  const auto is_named = [&](const std::string& name) {
    return std::ranges::any_of(all, [&](const Subgraph& other) { return Names(name, other); });
  };
  if (std::any_of(bases_.begin(), bases_.end(), is_named))
    return "no layer of the subgraph in its name has its data id and shape";
  if (bases_.size() > 1)
    return "the traces have several base names, and none names a subgraph: give the files of one";
  return "";
}

std::vector<const TraceFiles*> TraceSet::Find(const std::vector<Subgraph>& all,
                                              const Subgraph& subgraph, const ListedLayer& layer,
                                              bool any_bands) {
  const bool has_rival = std::ranges::any_of(all, [&](const Subgraph& other) {
    return &other != &subgraph && std::ranges::any_of(other.layers, [&](const ListedLayer& rival) {
      return rival.id == layer.id && rival.shape == layer.shape;
    });
  });
  std::vector<const TraceFiles*> own;
  for (const TraceFiles* files : Candidates(all, subgraph, layer, any_bands)) {
    if (!has_rival || Names(files->base, subgraph)) {
      own.push_back(files);
    } else {
      Leave(*files,
            "several subgraphs write a file of this name: give the net of the one that ran last");
    }
  }
  return own;
}

std::vector<const TraceFiles*> TraceSet::Candidates(const std::vector<Subgraph>& all,
                                                    const Subgraph& subgraph,
                                                    const ListedLayer& layer, bool any_bands) {
  std::vector<const TraceFiles*> exact, rearranged;
  for (auto [at, end] = traces_.equal_range(layer.id); at != end; ++at) {
    const TraceFiles& files = at->second;
    const Shape shape = JoinedShape(files.bands, layer.shape).value_or(Shape());
    const bool fits =
        layer.shape.empty() || shape == SixAxes(layer.shape) || (any_bands && files.banded());
    if (std::string why = WhyNotOf(files.base, all, subgraph); !why.empty()) {
      reasons_.try_emplace(&files, Account::Use::kUnread, std::move(why));
    } else if (fits) {
      exact.push_back(&files);
    } else if ((all.size() == 1 || Names(files.base, subgraph)) &&
               Elements(shape) == Elements(layer.shape)) {
      rearranged.push_back(&files);
    } else {
      Leave(files, fmt::format("it is {}, but data id {} is {}: {}", ToString(shape), layer.id,
                               ToString(SixAxes(layer.shape)),
                               files.banded() ? "a core's file is missing, or it is of another net"
                                              : "it is of another net"));
    }
  }
  return exact.empty() ? rearranged : exact;
}

std::vector<DumpFile> TraceSet::TakeOtherDumps() {
  std::set<std::string> taken;
  for (const DumpFile& file : other_dumps_) taken.insert(file.path.string());
  std::erase_if(others_.items,
                [&](const Account::Item& item) { return taken.contains(item.location.file); });
  return std::exchange(other_dumps_, {});
}

Account TraceSet::Rest() const {
  Account rest;
  for (const auto& [id, files] : traces_) {
    if (used_.contains(&files)) continue;
    if (const auto reason = reasons_.find(&files); reason != reasons_.end()) {
      rest.items.push_back({reason->second.first, {files.source()}, reason->second.second});
    } else {
      rest.AddUnread({files.source()}, fmt::format("no layer has data id {} and its shape", id));
    }
  }
  rest.Append(others_);
  return rest;
}

}  // namespace bittrue::c7x
