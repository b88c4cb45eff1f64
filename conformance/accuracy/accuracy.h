// Measuring what quantisation loses. It takes a float program, its quantised or compiled form and a
// data set, and gives the loss of each layer, the agreement of their predictions, and the causes
// of the worst losses. The command `accuracy` calls it.
#pragma once

#include "base/progress.h"
#include "conformance/accuracy/baseline.h"
#include "conformance/accuracy/labels.h"
#include "conformance/accuracy/pairing.h"

namespace bittrue {

struct AccuracyOptions {
  accuracy::DataOptions data;
  accuracy::LabelOptions labels;
  std::optional<int> labelled_output;     // Of the float model. By default its likeliest.
  std::shared_ptr<const Program> source;  // What the model was compiled from, and is named by.
  // Set for a model whose compiler quantises anew, even if no name is known.
  std::optional<accuracy::Namesakes> namesakes;
  std::optional<Baseline> baseline;
  BaselineOptions tolerances;
  bool reset_every_frame = false;  // State otherwise lasts for a file.
  bool maps = false;
  int threads = 1;  // They change no result. A model with state keeps to one.
  Progress progress;
  // If it is set, it gives all results of MeasureAccuracyPart, in order.
  std::function<std::vector<std::string>()> parts;
};

AccuracyReport MeasureAccuracy(const std::shared_ptr<const Program>& float_program,
                               const std::shared_ptr<const Program>& program,
                               const AccuracyOptions& options);

// The sums over part `index`, from 0, of the data. Joined, the parts give the bits of a whole run.
std::string MeasureAccuracyPart(const std::shared_ptr<const Program>& float_program,
                                const std::shared_ptr<const Program>& program,
                                const AccuracyOptions& options, int index, int count);

}  // namespace bittrue
