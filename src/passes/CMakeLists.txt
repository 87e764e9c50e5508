triga_module(passes USES ir permute reference)
add_subdirectory(canonical)
