triga_module(backend_litert USES backend_vendor LIBRARIES ${CMAKE_DL_LIBS})
# Clang 14 compares function types by address, which differs between hidden libraries.
target_compile_options(triga_backend_litert PRIVATE $<$<CONFIG:Sanitize>:-fno-sanitize=function>)
