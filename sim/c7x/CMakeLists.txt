target_sources(bittrue_sim PRIVATE arithmetic.cc c7x_model.cc kernels.cc)
target_sources(bittrue_sim PRIVATE ../tflite/c7x.cc)
