target_sources(bittrue_sim PRIVATE arithmetic.cc c7x_model.cc kernels.cc)
