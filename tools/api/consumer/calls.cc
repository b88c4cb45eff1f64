// The calls that the examples leave out. The argument is the folder of the demo.
#include <bittrue/conformance.h>
#include <bittrue/sim.h>

#include <iostream>

namespace api = bittrue::api;

namespace {

template <class Expected, class Action>
void PrintError(Action action) {
  try {
    action();
    std::cout << "no error\n";
  } catch (const Expected& error) {
    std::cout << error.what() << '\n';
  }
}

}  // namespace

int main(int /*argc*/, char** argv) try {
  const std::string folder = argv[1];
  const api::Model model(folder + "/model.tflite");
  const api::Tensor& input = model.inputs()[0];
  api::Session session(model);
  std::cout << api::Version() << '\n';

  const std::vector<uint8_t> wrong(session.Input(0).bytes);
  const std::vector<int8_t> frame(wrong.size(), 3);
  PrintError<api::InputError>([&] { session.SetInput(0, api::ArrayOf(wrong, input.shape)); });
  PrintError<api::InputError>([&] { session.SetInput(0, api::ArrayOf(frame, {2, 3})); });
  PrintError<api::InputError>([&] { session.SetInput(0, {"int8", input.shape, frame.data(), 5}); });
  PrintError<api::InputError>([&] { session.Output(1); });
  PrintError<api::InputError>([&] { session.Read(0); });
  PrintError<api::InputError>([&] { api::ValuesOf<float>(session.Output(0)); });
  PrintError<api::Error>([&] { return api::Model(folder + "/absent.tflite"); });

  session.SetInput(0, api::ArrayOf(frame, input.shape));
  session.Trace();
  std::vector<int8_t> layer = api::ValuesOf<int8_t>(session.Read(2));
  api::CompareRequest request;
  request.model = folder + "/model.tflite";
  request.input_arrays = {session.Input(0)};
  request.dump_arrays = {{2, api::ArrayOf(layer, model.Find(2).shape)},
                         {"output_0", session.Output(0)}};
  std::cout << api::Compare(request).passed() << '\n';
  layer[7] ^= 64;
  const api::Report report = api::Compare(request);
  std::cout << report.passed() << '\n' << report.Render("markdown").substr(0, 18) << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
