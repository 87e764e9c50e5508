#pragma once

#include <memory>
#include <utility>

#include "triga/session.h"

namespace triga::api {

/// Lets the command and the tests reach behind the public classes.
struct Access {
  static const std::shared_ptr<const ModelCore>& core(const Model& model) { return model.core_; }
  static Model model(std::shared_ptr<const ModelCore> core) { return Model(std::move(core)); }
  static SessionCore& core(Session& session) { return *session.core_; }
  static const SessionCore& core(const Session& session) { return *session.core_; }
};

}  // namespace triga::api
