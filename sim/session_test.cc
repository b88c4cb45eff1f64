#include "sim/session.h"

#include <gmock/gmock.h>

#include "base/testing/errors.h"
#include "base/testing/files.h"
#include "sim/load/load.h"
#include "sim/runner.h"

namespace bittrue {
namespace {

struct Loaded {
  explicit Loaded(const std::string& name)
      : folder(testing::SourcePath(name)),
        model(LoadModel(folder / "model.tflite")),
        program(model->Compile({})),
        inputs(Inputs::Open(testing::NumberedFiles(folder, "input"), model->inputs())) {}

  Path folder;
  std::unique_ptr<Model> model;
  std::shared_ptr<const Program> program;
  Inputs inputs;
};

TEST(Session, OneLayerAloneGivesWhatTheFrameGave) {
  const Loaded demo("examples/xnnpack_divergence");
  Session whole(demo.program);
  Session alone(demo.program);
  demo.inputs.Feed(0, whole);
  size_t seen = 0;
  whole.Run([&](size_t layer) {
    EXPECT_EQ(layer, seen++);
    alone.RunLayer(layer, [&](TensorId id) { return whole.Read(id); });
    const TensorId output = demo.program->layers[layer].outputs[0];
    EXPECT_EQ(ToBytes(alone.Read(output)), ToBytes(whole.Read(output)));
  });
  EXPECT_EQ(seen, demo.program->layers.size());
}

TEST(Session, RunsOnFromALayer) {
  const Loaded demo("examples/xnnpack_divergence");
  Session whole(demo.program);
  Session resumed(demo.program);
  demo.inputs.Feed(0, whole);
  whole.Run();
  resumed.RunLayer(0, [&](TensorId id) { return whole.Read(id); });
  resumed.RunFrom(1);
  EXPECT_EQ(ToBytes(resumed.Output(0)), ToBytes(whole.Output(0)));
}

TEST(Session, StatePersistsAndCanBeRestored) {
  const Loaded lstm("vectors/tflite/unidirectional_sequence_lstm_int8");
  Session session(lstm.program);
  lstm.inputs.Feed(0, session);
  const auto next = [&] {
    session.Run();
    return ToBytes(session.Output(0));
  };
  const Bytes first = next();
  const Bytes state = session.SaveState();
  const Bytes second = next();
  EXPECT_NE(first, second);
  session.RestoreState(state);
  EXPECT_EQ(next(), second);
  session.ResetState();
  EXPECT_EQ(next(), first);
}

TEST(Session, ReusesMemory) {
  const Loaded demo("examples/xnnpack_divergence");
  size_t total = 0;
  for (const Layer& layer : demo.program->layers)
    total += demo.program->info(layer.outputs[0]).bytes();
  EXPECT_LT(demo.program->arena_bytes, total);
}

TEST(Runner, ThreadsGiveTheSameBytes) {
  for (const char* name :
       {"examples/xnnpack_divergence", "vectors/tflite/unidirectional_sequence_lstm_int8"}) {
    const Loaded loaded(name);
    const size_t frame_bytes = loaded.model->inputs()[0].bytes();
    Bytes data(RoundUp<size_t>(600'000, frame_bytes));
    for (size_t i = 0; i < data.size(); ++i) data[i] = static_cast<uint8_t>(i * i / 1001);
    const Inputs inputs({Frames::InMemory(data, frame_bytes)});
    const auto run = [&](int threads) {
      const testing::ScratchFolder folder;
      int64_t last = 0;
      RunFrames(loaded.program, inputs,
                {.folder = folder.path(),
                 .threads = threads,
                 .progress = [&](int64_t done, int64_t) { last = done; }});
      EXPECT_EQ(last, inputs.frames());
      return ReadFile(folder.path() / "output_0.bin");
    };
    EXPECT_TRUE(run(1) == run(3)) << name;
  }
}

}  // namespace
}  // namespace bittrue
