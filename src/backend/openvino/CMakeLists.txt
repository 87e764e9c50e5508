triga_module(backend_openvino USES backend_vendor)
# Clang 14 compares function types by address, which differs between hidden libraries.
target_compile_options(triga_backend_openvino PRIVATE $<$<CONFIG:Sanitize>:-fno-sanitize=function>)
