cmake_minimum_required(VERSION 3.16)
project(reconstruct LANGUAGES CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(septum REQUIRED)
find_package(TBB REQUIRED)

add_executable(reconstruct reconstruct.cpp)
target_compile_features(reconstruct PRIVATE cxx_std_17)
target_link_libraries(reconstruct PRIVATE septum::host TBB::tbb)
