cmake_minimum_required(VERSION 3.21)
project(parzen VERSION 0.1.1 LANGUAGES CXX)

option(PARZEN_OPENMP "Use OpenMP threads where the compiler has them" ON)
option(PARZEN_INSTALL "Install the headers and the CMake package" ${PROJECT_IS_TOP_LEVEL})
option(PARZEN_PYTHON "Build the Python extension" OFF)
option(PARZEN_TESTS "Build the C++ tests" OFF)

add_library(parzen INTERFACE)
add_library(parzen::parzen ALIAS parzen)
target_include_directories(parzen INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:include>)
target_compile_features(parzen INTERFACE cxx_std_20)

if(PARZEN_INSTALL)
  include(CMakePackageConfigHelpers)
  write_basic_package_version_file(parzenConfigVersion.cmake COMPATIBILITY SameMinorVersion ARCH_INDEPENDENT)
  install(TARGETS parzen EXPORT parzenTargets)
  install(DIRECTORY cpp/include/ DESTINATION include)
  install(EXPORT parzenTargets NAMESPACE parzen:: DESTINATION share/cmake/parzen)
  install(FILES cpp/cmake/parzenConfig.cmake cpp/cmake/parzenThreads.cmake ${PROJECT_BINARY_DIR}/parzenConfigVersion.cmake
          DESTINATION share/cmake/parzen)
endif()

include(cpp/cmake/parzenThreads.cmake)
target_link_libraries(parzen INTERFACE "$<BUILD_INTERFACE:${parzen_THREAD_LIBRARIES}>")

set(PARZEN_WARNINGS -Wall -Wextra -Wpedantic -Wshadow)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(PARZEN_PYTHON)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
  pybind11_add_module(_core NO_EXTRAS ${binding_sources})
  target_link_libraries(_core PRIVATE parzen::parzen)
  target_compile_definitions(_core PRIVATE PARZEN_EXTERN_ENGINES)
  target_compile_options(_core PRIVATE ${PARZEN_WARNINGS})
  # A unity build compiles two files at once, and each shared template once in each.
  set_target_properties(_core PROPERTIES UNITY_BUILD_MODE GROUP)
  set_source_files_properties(${binding_sources} PROPERTIES UNITY_GROUP estimates)
  list(FILTER binding_sources INCLUDE REGEX "/(engines|histogram|module|parametric|regression|sample)\\.cpp$")
  set_source_files_properties(${binding_sources} PROPERTIES UNITY_GROUP foundations)
  install(TARGETS _core LIBRARY DESTINATION .)
endif()

if(PARZEN_TESTS)
  enable_testing()
  add_subdirectory(cpp/tests)
endif()
