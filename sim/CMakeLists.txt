bittrue_find_sources()
bittrue_library(sim
  SOURCES ${sources}
  UNITS "arithmetics|graph|graph/executorch|load|offload|tflite" "c7x|tidl" "graph/tosa|tosa"
    "arithmetics/onnxruntime|graph/onnx|onnx"
  HOT description sample_inputs session graph/lower_convolution graph/scales
    "graph/onnx/lower_(products|quantized)"
    "(c7x|tidl)/.*kernels"
    "ethosu/(accesses|arena_tensors|assembly|datapath|decode.*|demands|execute.*|formula|forwarding|history|memory|ordering|plan|registers|routine|.*shortcuts|steps|tasks)"
  PUBLIC bittrue::formats bittrue::layers
  PRIVATE Threads::Threads)
bittrue_test(sim SOURCES ${tests} LINK bittrue::sim bittrue::testing PkgConfig::stb)
