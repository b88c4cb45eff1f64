// Runs an int8 model on one frame, and prints the sum of each layer's values.
#include <bittrue/sim.h>

#include <iostream>
#include <numeric>

namespace api = bittrue::api;

int main(int argc, char** argv) try {
  if (argc != 3) throw api::InputError("usage: print_layers MODEL INPUT");
  const api::Model model(argv[1]);
  const std::vector<uint8_t> bytes = model.ReadInputs({{argv[2]}})[0];
  const std::vector<int8_t> frame(bytes.begin(), bytes.end());

  api::Session session(model);
  session.SetInput(0, api::ArrayOf(frame, model.inputs()[0].shape));
  session.Trace();
  for (const api::Layer& layer : model.layers()) {
    const std::vector<int8_t> values = api::ValuesOf<int8_t>(session.Read(layer.index));
    std::cout << layer.index << ' ' << layer.op << ' '
              << std::accumulate(values.begin(), values.end(), int64_t{0}) << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
