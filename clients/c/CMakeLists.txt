# The shared and static libraries, and the program `transcribe`. docs/c.md has the commands.
cmake_minimum_required(VERSION 3.18)
file(STRINGS include/whisperlite.h version REGEX "define WHISPERLITE_VERSION ")
string(REGEX MATCH "[0-9.]+" version "${version}")
project(whisperlite VERSION ${version} LANGUAGES C)
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_library(LITERT_LIBRARY LiteRt HINTS "${LITERT}" NO_CMAKE_FIND_ROOT_PATH)
if(NOT LITERT_LIBRARY)
  message(FATAL_ERROR "Give -DLITERT=FOLDER, the folder with libLiteRt for the target machine")
endif()
get_filename_component(litert_name "${LITERT_LIBRARY}" NAME)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# LiteRT is installed beside the libraries, so the installed folder can be moved.
if(APPLE)
  set(CMAKE_INSTALL_RPATH "@loader_path/../${CMAKE_INSTALL_LIBDIR}")
else()
  set(CMAKE_INSTALL_RPATH "$ORIGIN;$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
endif()

foreach(form shared static)
  string(TOUPPER ${form} type)
  add_library(whisperlite_${form} ${type} src/model_file.c src/signature.c src/whisperlite.c)
  add_library(whisperlite::${form} ALIAS whisperlite_${form})
  set_target_properties(whisperlite_${form} PROPERTIES OUTPUT_NAME whisperlite EXPORT_NAME ${form})
  target_include_directories(whisperlite_${form} PUBLIC
    "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
    "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
  target_link_libraries(whisperlite_${form} PUBLIC
    "$<BUILD_INTERFACE:${LITERT_LIBRARY}>"
    "$<INSTALL_INTERFACE:$<INSTALL_PREFIX>/${CMAKE_INSTALL_LIBDIR}/${litert_name}>")
endforeach()
if(NOT IOS) # an app's frameworks take no links to versioned names
  set_target_properties(whisperlite_shared PROPERTIES
    VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
endif()

if(NOT IOS AND NOT ANDROID)
  add_executable(whisperlite_transcribe transcribe/transcribe.c transcribe/wav.c)
  set_target_properties(whisperlite_transcribe PROPERTIES OUTPUT_NAME transcribe)
  target_link_libraries(whisperlite_transcribe PRIVATE whisperlite::static)
  install(TARGETS whisperlite_transcribe)
endif()

set(package "${CMAKE_INSTALL_LIBDIR}/cmake/whisperlite")
write_basic_package_version_file(whisperliteConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS whisperlite_shared whisperlite_static EXPORT whisperliteConfig)
install(EXPORT whisperliteConfig NAMESPACE whisperlite:: DESTINATION "${package}")
install(FILES "${PROJECT_BINARY_DIR}/whisperliteConfigVersion.cmake" DESTINATION "${package}")
install(FILES include/whisperlite.h TYPE INCLUDE)
install(FILES "${LITERT_LIBRARY}" TYPE LIB)
