find_package(Threads REQUIRED)

triga_module(base LIBRARIES Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(triga_base PUBLIC fmt::fmt)
target_include_directories(triga_base PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
