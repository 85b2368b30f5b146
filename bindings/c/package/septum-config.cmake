# find_package(septum) gives the target septum::host. Paths start at this file, so the folder can move.
get_filename_component(septum_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET septum::host)
  add_library(septum::host SHARED IMPORTED)
  set_target_properties(septum::host PROPERTIES
    IMPORTED_LOCATION "${septum_prefix}/lib/libseptum_host.so"
    IMPORTED_SONAME "libseptum_host.so"
    INTERFACE_INCLUDE_DIRECTORIES "${septum_prefix}/include"
    INTERFACE_LINK_OPTIONS "-pthread")
endif()

unset(septum_prefix)
