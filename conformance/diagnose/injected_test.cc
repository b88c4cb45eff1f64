// Diagnosis on its own faults, put into models at random.
#include <deque>
#include <random>

#include "conformance/diagnose/diagnose_testing.h"

namespace bittrue::testing {
namespace {

using Kind = Fault::Kind;

// Faults that diagnosis has no list of: it must read their signatures, or not explain them.
Fault DrawOutputFault(uint32_t seed) {
  const auto noise = [seed](size_t first, size_t count, size_t every, uint32_t size) {
    return [=](Bytes& bytes) {
      std::mt19937 random(seed);
      for (size_t i = first; i < std::min(first + count, bytes.size()); ++i) {
        if (random() % every == 0) bytes[i] += 1 + random() % size;
      }
    };
  };
  const auto stale = [seed](Bytes& bytes) {
    const size_t lines = bytes.size() / 32;
    Bytes other(bytes.rbegin(), bytes.rend());
    std::rotate(other.begin(), other.begin() + 101, other.end());
    for (const size_t line : {seed % lines, seed / 7 % lines, seed / 61 % lines})
      std::copy_n(other.data() + 32 * line, 32, bytes.data() + 32 * line);
  };
  const auto fill = [seed](Bytes& bytes) {
    const size_t first = seed % (bytes.size() / 2);
    std::fill_n(bytes.data() + first, bytes.size() / 3,
                std::array<uint8_t, 3>{0x55, 0xA5, 0}[seed / 8 % 3]);
  };
  switch (seed % 7) {
    case 0:
      return OutputFault("bit-flip",
                         [seed](Bytes& bytes) { bytes[seed / 8 % bytes.size()] ^= 1 << seed % 8; });
    case 1:
      return OutputFault("stale-cache-lines", stale);
    case 2:
      return OutputFault("buffer-unwritten", fill);
    case 3:
      return OutputFault("unknown", noise(0, 1 << 30, 5, 3));
    case 4:
      return OutputFault("unknown", noise(64, 96, 5, 40));  // Sparse, inside three lines.
    case 5:
      return OutputFault("unknown", noise(76, 200, 1, 200));  // Dense, but not aligned.
    default:
      return OutputFault("unknown", noise(0, 1 << 30, 100, 1));
  }
}

struct Score {
  int trials = 0, named = 0, confirmed = 0, wrongly_confirmed = 0;
};

bool Names(const Cause& cause, const std::string& id) {
  return cause.id == id ||
         std::any_of(cause.alternatives.begin(), cause.alternatives.end(),
                     [&](const std::string& other) { return other.starts_with(id); });
}

// Puts a fault where it has a meaning: rounding in a kind of operator, any other in one node.
bool Place(const Fault& fault, Replay& replay, std::mt19937& random, Theory& theory) {
  std::vector<size_t> nodes;
  for (size_t node = 0; node < theory.size(); ++node) {
    if (theory[node].lasting == nullptr && replay.Applies(fault, node)) nodes.push_back(node);
  }
  if (nodes.empty()) return false;
  const size_t chosen = nodes[random() % nodes.size()];
  if (fault.kind != Kind::kRounding) theory[chosen].lasting = &fault;
  const bool all = random() % 2 == 0;
  for (const size_t node : nodes) {
    if (fault.kind == Kind::kRounding &&
        (all || replay.nodes()[node].layer->op == replay.nodes()[chosen].layer->op))
      theory[node].rounding = &fault;
  }
  return true;
}

// A trial counts if each of its faults changes the evidence. With whole dumps, every other one has
// two faults. Checksums, prefixes and final outputs get only the faults that they can show.
void Trial(const Subject& subject, Replay& replay, Form form, uint32_t seed, Score& score) {
  std::mt19937 random(seed);
  std::deque<Fault> faults;
  const size_t usual = std::ranges::count(Faults(), Fault::Rarity::kUsual, &Fault::rarity);
  Theory theory(replay.nodes().size());
  const auto fingerprint = [&](const Theory& faulty) {
    std::vector<Bytes> all;
    for (const auto& [id, dumps] : DeviceEvidence(replay, subject.inputs, {faulty}, form).dumps) {
      Observation seen = dumps[0].Observe(0);
      if (!seen.known.empty()) seen.values.resize(64 * SizeOf(subject.program->info(id).type));
      all.push_back(seen.crc32 ? ToBytes(AsBytes(std::vector{*seen.crc32})) : seen.values);
    }
    return all;
  };
  for (uint32_t count = form == Form::kWhole ? 1 + seed % 2 : 1; count > 0; --count) {
    const std::vector<Bytes> before = fingerprint(theory);
    faults.push_back(random() % 4 == 0 ? DrawOutputFault(random()) : Faults()[random() % usual]);
    if (faults.size() == 2 && faults[0].kind == Kind::kRounding &&
        faults[1].kind == Kind::kRounding)
      return;
    if (!Place(faults.back(), replay, random, theory) || fingerprint(theory) == before) return;
  }
  const DiagnosedComparison report =
      subject.Diagnosed(DeviceEvidence(replay, subject.inputs, {theory}, form), false);
  const std::vector<Cause>& causes = report.diagnosis.causes;
  const auto found = [&](bool confirmed) {
    return std::ranges::all_of(faults, [&](const Fault& fault) {
      return std::ranges::any_of(causes, [&](const Cause& cause) {
        return Names(cause, fault.id) && (!confirmed || cause.confirmed || fault.id == "unknown");
      });
    });
  };
  const bool wrong = std::any_of(causes.begin(), causes.end(), [&](const Cause& cause) {
    return cause.confirmed && std::none_of(faults.begin(), faults.end(), [&](const Fault& fault) {
             return Names(cause, fault.id);
           });
  });
  const Fault& first = faults[0];
  const bool model_wide = first.kind == Kind::kRounding || first.kind == Kind::kInput;
  const bool shows =
      form == Form::kWhole || model_wide ||
      (form != Form::kFinal && (first.kind == Kind::kLayer || first.id == "unknown"));
  score.trials += shows ? 1 : 0;
  score.named += shows && found(false) && !wrong ? 1 : 0;
  score.confirmed += shows && found(true) && !wrong ? 1 : 0;
  score.wrongly_confirmed += wrong ? 1 : 0;
  std::string injected;
  for (size_t node = 0; node < theory.size(); ++node) {
    if (theory[node].lasting != nullptr) injected += fmt::format(" node {}", node);
  }
  for (const Fault& fault : faults) injected += fmt::format(" {} ({})", fault.id, fault.summary);
  const std::string story =
      fmt::format("{}, form {}, seed {}:{}\n{}", subject.program->file, static_cast<int>(form),
                  seed, injected, DiagnosisText(report.diagnosis));
  EXPECT_FALSE(wrong) << story;
}

// BITTRUE_TRIALS multiplies the number of trials.
void Trials(const Subject& subject, Form form, uint32_t count, Score& score) {
  const char* factor = std::getenv("BITTRUE_TRIALS");
  count *= factor == nullptr ? 1 : std::stoi(factor);
  Replay replay(subject.program);
  const auto first = static_cast<uint32_t>(subject.program->macs() % 100000);
  for (uint32_t seed = first; seed < first + count; ++seed)
    Trial(subject, replay, form, seed, score);
}

// A fault that changes a few values, or makes them all the same, is named and not confirmed.
void ExpectMostFound(const Score& score, const std::string& what) {
  fmt::print("{}: of {}, {} named, {} confirmed, {} wrongly confirmed\n", what, score.trials,
             score.named, score.confirmed, score.wrongly_confirmed);
  EXPECT_GT(score.trials, 0);
  EXPECT_GE(10 * score.named, 9 * score.trials) << what;
  EXPECT_GE(4 * score.confirmed, 3 * score.trials) << what;
}

TEST(Diagnose, FindsInjectedFaultsOnEveryTarget) {
  const auto check = [](const Subject& subject) {
    Score score;
    for (const Form form : {Form::kWhole, Form::kChecksum}) Trials(subject, form, 60, score);
    ExpectMostFound(score, subject.program->target);
  };
  check(Demo());
  check(Tidl());
  for (const char* name : {"network_u55-128_size", "network_u85-256_size"})
    check(Subject(SourcePath("vectors/ethosu") / name));
}

TEST_F(RealDiagnosis, FindsInjectedFaultsFromEveryFormOfEvidence) {
  Score score;
  for (const Form form :
       {Form::kWhole, Form::kPrefix, Form::kChecksum, Form::kFinal, Form::kSomeLayers}) {
    for (const char* name :
         {"mlperf_kws_i8", "mlperf_resnet8_i8", "mlperf_vww_i8", "mlperf_anomaly_i8",
          "mobilenet_v1_025_128_u8", "derived_resnet8_16x8"})
      Trials(Corpus(name), form, form == Form::kFinal ? 2 : 8, score);
  }
  ExpectMostFound(score, "Real models");
}

// Whole dumps name each listed fault, or one with the same values beside it.
TEST(Diagnose, FindsEveryInjectedFaultOfTheList) {
  const Subject demo = Demo();
  Replay replay(demo.program);
  const Theory healthy(replay.nodes().size());
  replay.StartFrame(demo.inputs, 0, {}, nullptr);
  const size_t every = std::getenv("BITTRUE_TRIALS") == nullptr ? 7 : 1;
  Score score;
  for (size_t number = 0; number < Faults().size(); number += every) {
    const Fault& fault = Faults()[number];
    std::mt19937 random(number);
    Theory theory = healthy;
    if (!Place(fault, replay, random, theory)) continue;
    const DiagnosedComparison report =
        demo.Diagnosed(DeviceEvidence(replay, demo.inputs, {theory}, Form::kWhole), false);
    const std::vector<Cause>& causes = report.diagnosis.causes;
    if (causes.empty()) continue;
    ++score.trials;
    score.named += Names(causes[0], fault.id) ? 1 : 0;
    score.confirmed += causes[0].confirmed ? 1 : 0;
    for (const Cause& cause : causes) {
      // A long multiplier can give just the values of the rounding that goes with it.
      const bool kindred =
          PartOf(cause.id) == (fault.kind == Kind::kRounding ? FaultPart::kRounding : fault.part());
      EXPECT_TRUE(!cause.confirmed || Names(cause, fault.id) || kindred)
          << fault.id << ": " << fault.summary << "\n"
          << DiagnosisText(report.diagnosis);
    }
  }
  ExpectMostFound(score, "The list");
}

}  // namespace
}  // namespace bittrue::testing
