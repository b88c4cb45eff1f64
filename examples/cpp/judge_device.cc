// Compares a device's dumps with the simulation, and exits as `bittrue compare` does.
#include <bittrue/conformance.h>

#include <iostream>

namespace api = bittrue::api;

int main(int argc, char** argv) try {
  if (argc != 4) throw api::InputError("usage: judge_device MODEL INPUT DUMPS");
  api::CompareRequest request;
  request.model = argv[1];
  request.inputs = {argv[2]};
  request.dumps = {argv[3]};
  const api::Report report = api::Compare(request);
  std::cout << report.Text();
  return static_cast<int>(report.status());
} catch (const api::UnsupportedError& error) {
  std::cerr << error.what() << '\n';
  return 3;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
