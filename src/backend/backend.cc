#include "backend/backend.h"

#include "base/error.h"

namespace triga::backend {

Offer Backend::offer_region(const ir::Topology& /*topology*/, std::vector<ir::OpId> /*ops*/,
                            int /*threads*/) const {
  fail(ErrorCode::kInvalidArgument, "{} does not run regions", describe().id);
}

}  // namespace triga::backend
