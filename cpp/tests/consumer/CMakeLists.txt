# Links two translation units that include everything, against a source tree (PARZEN_SOURCE) or an installed package.
cmake_minimum_required(VERSION 3.21)
project(consumer LANGUAGES CXX)

if(PARZEN_SOURCE)
  add_subdirectory(${PARZEN_SOURCE} parzen)
else()
  find_package(parzen REQUIRED)
endif()

add_executable(consumer main.cpp other.cpp)
target_link_libraries(consumer PRIVATE parzen::parzen)
target_compile_options(consumer PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Werror)
