find_package(PkgConfig REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET GLOBAL libxxhash)

triga_module(backend_gpu USES backend LIBRARIES PkgConfig::xxhash)
file(GLOB kernels CONFIGURE_DEPENDS kernels/*)
triga_embed(triga_backend_gpu ${kernels})
