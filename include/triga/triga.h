#pragma once

// All of Triga's C++ API.
//
//     triga::Session session(triga::Model::open("model.tflite"));
//     session.set_input(0, pixels.data(), pixels.size() * sizeof(float));
//     session.run();
//     std::span<const float> scores = session.output(0).as<float>();
//
// Every failure is a triga::Error or std::bad_alloc. The library never prints and never aborts.

#include "triga/custom.h"
#include "triga/data_type.h"
#include "triga/error.h"
#include "triga/limits.h"
#include "triga/model.h"
#include "triga/options.h"
#include "triga/partition.h"
#include "triga/pipeline.h"
#include "triga/precision.h"
#include "triga/session.h"
#include "triga/system.h"
#include "triga/tensor.h"
