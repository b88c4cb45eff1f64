execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(CMAKE_UNITY_BUILD OFF)
nanobind_add_module(_core NB_SUPPRESS_WARNINGS module.cc)
target_compile_options(nanobind-static PRIVATE -w)
target_link_libraries(_core PRIVATE bittrue_api)
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)

# With this folder's build directory on PYTHONPATH, the package imports without being installed.
if(NOT SKBUILD)
  set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY bittrue)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/bittrue")
  file(GLOB files RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" CONFIGURE_DEPENDS bittrue/*.py*)
  foreach(file IN LISTS files)
    file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${file}" "${CMAKE_CURRENT_BINARY_DIR}/${file}"
      SYMBOLIC)
  endforeach()
endif()
