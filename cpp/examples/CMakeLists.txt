# A standalone project that uses an installed parzen:
#   cmake -S cpp/examples -B build/examples -DCMAKE_BUILD_TYPE=Release -Dparzen_DIR="$(python -m parzen --cmakedir)"
#   cmake --build build/examples && ctest --test-dir build/examples
cmake_minimum_required(VERSION 3.21)
project(parzen_examples LANGUAGES CXX)

find_package(parzen 0.1 REQUIRED)
enable_testing()

foreach(example density histogram)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE parzen::parzen)
  add_test(NAME ${example} COMMAND ${example})
endforeach()
