bittrue_library(sim
  SOURCES
    alignment.cc cutter.cc description.cc dynamic_scales.cc ends.cc input_file.cc inputs.cc
    memory_plan.cc model.cc model_file.cc
    outline.cc program.cc run_folder.cc runner.cc sample_inputs.cc session.cc trace_files.cc
    c7x/arithmetic.cc c7x/c7x_model.cc c7x/kernels.cc
    ethosu/accesses.cc ethosu/arena_map.cc ethosu/assembly.cc ethosu/call_lowering.cc
    ethosu/cutter.cc ethosu/datapath.cc ethosu/decode.cc ethosu/decode_elementwise.cc
    ethosu/decode_output.cc ethosu/decode_transfer.cc ethosu/describe.cc ethosu/ethosu_model.cc
    ethosu/execute.cc ethosu/shortcuts.cc
    ethosu/spatial_shortcuts.cc ethosu/execute_convolution.cc ethosu/execute_elementwise.cc ethosu/execute_spatial.cc
    ethosu/execute_transfer.cc ethosu/history.cc ethosu/layout.cc ethosu/lowering.cc
    ethosu/memory.cc ethosu/naming.cc ethosu/ordering.cc ethosu/parameters.cc ethosu/plan.cc
    ethosu/registers.cc ethosu/steps.cc ethosu/stream_editing.cc
    ethosu/advice.cc ethosu/arena_tensors.cc ethosu/hazard_faults.cc ethosu/vela_fault.cc
    ethosu/exercised_modes.cc ethosu/modes.cc ethosu/variables.cc ethosu/writers.cc
    tflite/c7x.cc tflite/cutter.cc tflite/entry_point.cc
    tflite/geometry.cc tflite/graph.cc tflite/lower_activation.cc
    tflite/lower_binary.cc tflite/lower_control_flow.cc tflite/lower_conversion.cc
    tflite/lower_convolution.cc tflite/lower_detection.cc tflite/lower_float.cc
    tflite/lower_indexing.cc tflite/lower_joining.cc tflite/lower_recurrent.cc
    tflite/lower_reduction.cc tflite/lower_shape.cc tflite/lower_slicing.cc tflite/lower_spatial.cc
    tflite/op.cc tflite/operators.cc tflite/optimized.cc tflite/profile.cc tflite/scales.cc
    tflite/tflite_model.cc tflite/unmodelled.cc tflite/xnnpack.cc
    tflite/demands.cc ethosu/demands.cc
    tidl/basis.cc tidl/cutter.cc tidl/geometry.cc tidl/groups.cc tidl/lowering.cc
    tidl/plain_kernels.cc tidl/preprocess.cc tidl/requantizing_kernels.cc tidl/scales.cc
    tidl/tidl_model.cc
  PUBLIC bittrue::formats bittrue::layers
  PRIVATE Threads::Threads)

bittrue_test(sim
  SOURCES
    inputs_test.cc limits_test.cc session_test.cc
    ethosu/damage_test.cc ethosu/oracle_test.cc ethosu/shortcuts_test.cc
    tflite/lowering_test.cc tflite/oracle_test.cc tflite/unmodelled_test.cc
    tidl/reference_test.cc tidl/tidl_model_test.cc
  LINK bittrue::sim bittrue::testing PkgConfig::stb)
