triga_module(passes_canonical USES passes)
