#include "conformance/suite/score.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/lists.h"
#include "conformance/case/batch.h"
#include "conformance/diagnose/mutants.h"
#include "conformance/suite/make/frames.h"

namespace bittrue::suite {
namespace {

bool RunsOnlyOnNpu(const Program& program) {
  return std::any_of(program.facts.begin(), program.facts.end(), [](const Fact& fact) {
    return fact.key == "cpu_operators" && std::get<std::vector<std::string>>(fact.value).empty();
  });
}

// For a fault that no case exposes. A suite that has the operator but not the option, such as
// convolutions without dilation, gets no exemption.
std::string ExemptionOf(const Fault& fault, const std::set<Need>& met, bool rescales) {
  for (const Need need : fault.needs) {
    if (!met.contains(need)) return std::string(DescribeLack(need));
  }
  const bool expected = fault.kind == Fault::Kind::kRounding && rescales;
  return expected ? "it is the rounding that the cases expect" : "";
}

bool Differs(const Program& program, double tolerance, const std::vector<Bytes>& a,
             const std::vector<Bytes>& b) {
  if (a.size() != b.size()) return true;
  for (size_t k = 0; k < a.size(); ++k) {
    if (a[k] == b[k]) continue;
    if (tolerance == 0 || program.info(program.outputs[k]).type != ElementType::kFloat32 ||
        a[k].size() != b[k].size())
      return true;
    for (size_t i = 0; i < a[k].size() / sizeof(float); ++i) {
      if (std::abs(LoadAt<float>(a[k].data(), i) - LoadAt<float>(b[k].data(), i)) > tolerance)
        return true;
    }
  }
  return false;
}

Inputs UniformInputs(const LoadedCase& test, Random random) {
  const Program& program = *test.program;
  std::vector<Bytes> joined(program.inputs.size());
  for (int64_t i = 0; i < test.inputs.frames(); ++i) {
    const Frame frame = UniformFrame(program, test.inputs.Read(i, 1), random);
    for (size_t k = 0; k < frame.size(); ++k) Append(joined[k], frame[k]);
  }
  std::vector<Frames> inputs;
  for (size_t k = 0; k < joined.size(); ++k)
    inputs.push_back(
        Frames::InMemory(std::move(joined[k]), program.info(program.inputs[k]).bytes()));
  return Inputs(std::move(inputs));
}

// A mutant is a position in Mutants(), or past them the name of an arithmetic.
using MutantKey = std::pair<size_t, std::string>;
// For each mutant that applies, whether it differs.
using Trial = std::map<MutantKey, bool>;

struct CaseScore {
  std::string skipped, op;
  std::set<Need> met;
  bool uses_cpu = false;
  std::vector<std::string> arithmetics;  // The others.
  Trial own, uniform;
};

// An arithmetic that refuses the model or an input has no result, which is no catch.
template <class Action>
void UnlessRefused(Action action) {
  try {
    action();
  } catch (const Error&) {
    return;
  }
}

CaseScore ScoreCase(const Path& folder, const Random& random) {
  const Case stored = ReadCase(folder);
  const LoadedCase test = LoadCase(folder, stored.info);
  const Program& program = *test.program;
  const double tolerance = stored.info.tolerance;
  if (stored.expected.empty()) return {"it has no expected outputs"};
  if (Differs(program, tolerance, Simulate(test.program, test.inputs), stored.expected))
    return {"the simulator itself fails it"};
  CaseScore score{"", program.layers.size() == 1 ? program.layers[0].op : "network",
                  NeedsMetBy(program), !RunsOnlyOnNpu(program)};

  std::vector<std::shared_ptr<const Program>> others;
  for (const std::string& name : program.arithmetics) {
    if (name == program.arithmetic) continue;
    score.arithmetics.push_back(name);
    if (!score.uses_cpu) continue;
    UnlessRefused([&] {
      others.push_back(test.model->Compile({.arithmetic = name,
                                            .first_frame = test.inputs.Read(0, 1),
                                            .frames = test.inputs.frames()}));
    });
  }
  const auto attempt = [&](const Inputs& inputs, const std::vector<Bytes>& expected, Trial& trial) {
    const auto results = RunMutants(test.program, inputs);
    for (size_t i = 0; i < results.size(); ++i) {
      if (results[i]) trial[{i, ""}] = Differs(program, tolerance, *results[i], expected);
    }
    for (const auto& other : others) {
      UnlessRefused([&] {
        const bool differs = Differs(program, tolerance, Simulate(other, inputs), expected);
        trial[{results.size(), other->arithmetic}] = differs;
      });
    }
  };
  attempt(test.inputs, stored.expected, score.own);
  UnlessRefused([&] {
    const Inputs uniform = UniformInputs(test, random);
    attempt(uniform, Simulate(test.program, uniform), score.uniform);
  });
  return score;
}

void Count(Catches& catches, const std::string& op) {
  ++catches.cases;
  catches.operators.insert(op);
}

std::vector<MutantScore> Tally(const std::vector<CaseScore>& cases) {
  const std::vector<Fault>& faults = Mutants();
  std::map<MutantKey, MutantScore> scores;
  for (size_t i = 0; i < faults.size(); ++i) scores[{i, ""}] = {faults[i].id, faults[i].summary};
  std::set<Need> met;
  bool rescales = false, uses_cpu = false;
  for (const CaseScore& test : cases) {
    met.insert(test.met.begin(), test.met.end());
    uses_cpu |= test.uses_cpu;
    for (const std::string& name : test.arithmetics)
      scores.try_emplace({faults.size(), name}, MutantScore{name, "another runtime's arithmetic"});
    for (const auto& [key, differs] : test.own) {
      Count(scores.at(key).exposed, test.op);
      if (differs) Count(scores.at(key).caught, test.op);
      rescales = rescales ||
                 (key.first < faults.size() && faults[key.first].kind == Fault::Kind::kRounding);
    }
    for (const auto& [key, differs] : test.uniform) {
      if (differs && test.own.contains(key)) Count(scores.at(key).uniform, test.op);
    }
  }
  std::vector<MutantScore> list;
  for (auto& [key, score] : scores) {
    if (score.exposed.cases == 0 && key.first < faults.size())
      score.exemption = ExemptionOf(faults[key.first], met, rescales);
    if (key.first == faults.size() && !uses_cpu)
      score.exemption = "that arithmetic applies to the CPU, and every operator runs on the NPU";
    list.push_back(std::move(score));
  }
  return list;
}

}  // namespace

Totals SuiteScore::Total(Catches MutantScore::*inputs) const {
  Totals totals;
  for (const MutantScore& mutant : mutants) {
    const Catches& catches = mutant.*inputs;
    totals.mutants += catches.cases > 0 ? 1 : 0;
    totals.operators += std::ssize(catches.operators);
    totals.cases += catches.cases;
  }
  return totals;
}

Totals SuiteScore::Possible() const {
  Totals totals = Total(&MutantScore::exposed);
  totals.mutants = std::ranges::count(mutants, "", &MutantScore::exemption);
  return totals;
}

SuiteScore ScoreSuite(const Path& root, const ScoreOptions& options) {
  std::vector<Path> folders = FindCases(root);
  std::erase_if(folders, [&](const Path& folder) {
    return !options.filters.empty() && !FitsAny(CaseName(root, folder), options.filters);
  });
  if (folders.empty()) Refuse("the filters leave no case");
  const auto names = Mapped(folders, [&](const Path& folder) { return CaseName(root, folder); });
  if (const std::string idle = IdleFilter(names, options.filters); !idle.empty())
    Refuse("{}", idle);
  Bundles bundles;
  for (Path& folder : folders) folder = bundles.Unpacked(folder);
  std::vector<CaseScore> cases(folders.size());
  InParallel(
      folders.size(), options.jobs,
      [&](size_t i) {
        try {
          cases[i] =
              ScoreCase(folders[i], Random(fmt::format("uniform {} {}", names[i], options.seed)));
        } catch (const Error& error) {
          if (error.kind() != Error::Kind::kUnsupported) throw;
          cases[i].skipped = error.cause();
        }
      },
      options.progress);

  SuiteScore score{.mutants = Tally(cases)};
  for (size_t i = 0; i < cases.size(); ++i) {
    if (!cases[i].skipped.empty()) score.skipped.push_back({names[i], cases[i].skipped});
  }
  score.cases = static_cast<int>(cases.size() - score.skipped.size());
  if (score.cases == 0)
    Refuse("no case could be scored; {}: {}", score.skipped[0].name, score.skipped[0].reason);
  return score;
}

}  // namespace bittrue::suite
