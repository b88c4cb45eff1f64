# The Python module links these objects too.
add_library(bittrue_api OBJECT conformance.cc sim.cc)
target_link_libraries(bittrue_api PUBLIC bittrue::commands)
target_compile_options(bittrue_api PRIVATE $<$<CONFIG:Release>:-O1>)
bittrue_group_by_folder(bittrue_api)
if(SKBUILD)
  return()
endif()

# It holds the whole product, so that its users need none of our dependencies' headers.
add_library(bittrue_shared SHARED)
target_link_libraries(bittrue_shared PRIVATE bittrue_api)
target_link_options(bittrue_shared PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(bittrue_shared PROPERTIES
  OUTPUT_NAME bittrue
  EXPORT_NAME library
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

if(BITTRUE_TESTS)
  find_package(Python3 REQUIRED)
  add_test(NAME consumer
    COMMAND Python3::Interpreter -B "${CMAKE_CURRENT_SOURCE_DIR}/consumer_test.py")
  set_tests_properties(consumer PROPERTIES ENVIRONMENT
    "BITTRUE_BUILD=${PROJECT_BINARY_DIR};CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
endif()
