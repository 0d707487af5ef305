# Sets parzen_THREAD_LIBRARIES for the compiler in use. The headers work with or without OpenMP, so the choice is
# made by each program that uses them, not when they are installed.
find_package(Threads REQUIRED)
set(parzen_THREAD_LIBRARIES Threads::Threads)
if(PARZEN_OPENMP OR NOT DEFINED PARZEN_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
  if(OpenMP_CXX_FOUND)
    list(APPEND parzen_THREAD_LIBRARIES OpenMP::OpenMP_CXX)
  endif()
endif()
