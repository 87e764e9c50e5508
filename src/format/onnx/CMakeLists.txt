triga_module(format_onnx USES ir)
