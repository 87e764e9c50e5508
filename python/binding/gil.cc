#include "binding/gil.h"

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <utility>

namespace triga::python {
namespace {

using Clock = std::chrono::steady_clock;

/// A run stops within milliseconds, but planning does not stop. After this the exit goes ahead.
constexpr std::chrono::seconds kLongestExitWait{2};

std::atomic<bool> is_exiting{false};
std::atomic<int> working_threads{0};
thread_local bool is_working = false;
int forks = 0;

/// Returns the earlier state.
bool set_working(bool working) {
  if (working != is_working) working_threads += working ? 1 : -1;
  return std::exchange(is_working, working);
}

/// `call` is a function of Python's, which throws nothing but that unwinding.
template <typename Call>
auto surviving_exit(const Call& call) {
  try {
    return call();
  } catch (...) {
    for (;;) pause();
  }
}

void wait_for_working_threads() {
  is_exiting = true;
  const Clock::time_point limit = Clock::now() + kLongestExitWait;
  while (working_threads > 0 && Clock::now() < limit) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void watch_exit_and_fork() {
  Py_AtExit(wait_for_working_threads);
  pthread_atfork(nullptr, nullptr, [] {
    working_threads = is_working ? 1 : 0;
    ++forks;
  });
}

int fork_count() { return forks; }

Unlocked::Unlocked(Purpose purpose)
    : was_working_(set_working(purpose == kToWork)), state_(PyEval_SaveThread()) {}

Unlocked::~Unlocked() {
  set_working(was_working_);
  surviving_exit([&] { PyEval_RestoreThread(state_); });
}

Locked::Locked() : was_working_(set_working(false)) {
  // Only the exiting thread holds the lock by now. For any other, Python has forgotten how to wait.
  while (is_exiting || (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr)) {
    pause();
  }
  state_ = surviving_exit(PyGILState_Ensure);
}

Locked::~Locked() {
  PyGILState_Release(state_);
  set_working(was_working_);
}

void call_function(nb::handle function, const nb::tuple& arguments) {
  const nb::object result = nb::steal(
      surviving_exit([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); }));
  if (!result.is_valid()) throw nb::python_error();
}

void handle_signals() {
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

bool Interruption::is_due() {
  if (is_exiting.load(std::memory_order_relaxed)) return true;
  if (std::this_thread::get_id() != thread_) return false;
  if (raised_) return true;
  const Clock::time_point now = Clock::now();
  if (!next_check_) next_check_ = now + kPeriod;
  if (now < *next_check_) return false;
  next_check_ = now + kPeriod;
  const Locked locked;
  try {
    handle_signals();
  } catch (const nb::python_error&) {
    raised_ = std::current_exception();
  }
  return raised_ != nullptr;
}

void Interruption::rethrow() const {
  if (raised_) std::rethrow_exception(raised_);
}

}  // namespace triga::python
