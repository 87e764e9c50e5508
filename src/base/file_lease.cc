#include "base/file_lease.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <future>
#include <mutex>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "base/fork.h"

namespace triga {
namespace {

/// It goes to the watching thread alone, and harms nothing anywhere else: the default ignores it.
constexpr int kLeaseSignal = SIGURG;

/// The descriptors that hold leases. A child closes them, or a lease would outlive its watcher and
/// keep writers waiting.
struct LeasedDescriptors {
  LeasedDescriptors() {
    pthread_atfork(nullptr, nullptr, [] {
      for (const int number : std::exchange(all().numbers, {})) close(number);
    });
  }
  static LeasedDescriptors& all() {
    static auto* const kAll = new LeasedDescriptors;
    return *kAll;
  }

  ForkSafeMutex mutex;
  std::set<int> numbers;
};

}  // namespace

std::unique_ptr<FileLease> FileLease::take(int descriptor, std::function<void()> before_change) {
  std::unique_ptr<FileLease> lease(new FileLease);
  lease->generation_ = fork_generation();
  std::promise<bool> granted;
  std::future<bool> answer = granted.get_future();
  auto watch = [self = lease.get(), descriptor, granted = std::move(granted),
                before_change = std::move(before_change)]() mutable {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_SETMASK, &signals, nullptr);
    const bool is_granted = self->is_held_ = self->acquire(descriptor);
    granted.set_value(is_granted);
    sigemptyset(&signals);
    sigaddset(&signals, kLeaseSignal);
    while (is_granted && !self->is_ending_ && fcntl(self->descriptor_, F_GETLEASE) == F_RDLCK) {
      sigwaitinfo(&signals, nullptr);
    }
    self->is_held_ = false;
    if (is_granted && !self->is_ending_) before_change();
    self->release();
  };
  try {
    lease->watcher_ = std::make_unique<std::thread>(std::move(watch));
  } catch (const std::system_error&) {
    return nullptr;
  }
  return answer.get() ? std::move(lease) : nullptr;
}

FileLease::~FileLease() {
  if (generation_ != fork_generation()) {
    std::ignore = watcher_.release();  // The thread is the parent's.
  } else if (watcher_) {
    is_ending_ = true;
    pthread_kill(watcher_->native_handle(), kLeaseSignal);
    watcher_->join();
  }
}

bool FileLease::is_held() const { return is_held_ && generation_ == fork_generation(); }

bool FileLease::acquire(int descriptor) {
  LeasedDescriptors& leased = LeasedDescriptors::all();
  const std::lock_guard lock(leased.mutex);
  // A lease belongs to an open file, and a child's mapping would share the given one.
  descriptor_ = open(fmt::format("/proc/self/fd/{}", descriptor).c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor_ < 0) return false;
  leased.numbers.insert(descriptor_);
  const f_owner_ex this_thread{F_OWNER_TID, gettid()};
  return fcntl(descriptor_, F_SETOWN_EX, &this_thread) == 0 &&
         fcntl(descriptor_, F_SETSIG, kLeaseSignal) == 0 &&
         fcntl(descriptor_, F_SETLEASE, F_RDLCK) == 0;
}

void FileLease::release() {
  if (descriptor_ < 0) return;
  fcntl(descriptor_, F_SETLEASE, F_UNLCK);
  LeasedDescriptors& leased = LeasedDescriptors::all();
  const std::lock_guard lock(leased.mutex);
  leased.numbers.erase(descriptor_);
  close(descriptor_);
}

}  // namespace triga
