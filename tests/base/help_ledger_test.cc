#include "base/help_ledger.h"

#include <gtest/gtest.h>

namespace triga {
namespace {

using namespace std::chrono_literals;
using Clock = HelpLedger::Clock;

bool is_alone_at(HelpLedger& ledger, Clock::duration time) {
  return ledger.works_alone([&] { return Clock::time_point(time); });
}

TEST(HelpLedger, ForgivesAUsefulHelperOneInterruption) {
  HelpLedger ledger;
  for (int job = 0; job < 100; ++job) ledger.add(100us, {});
  ledger.add(-4ms, {});
  EXPECT_FALSE(is_alone_at(ledger, 0ms));
  ledger.add(-4ms, {});
  EXPECT_TRUE(is_alone_at(ledger, 0ms));
}

TEST(HelpLedger, TriesHelpersLessOftenUntilTheyPayAgain) {
  HelpLedger ledger;
  const auto expect_pause = [&](Clock::duration pause) {
    ledger.add(-1s, {});
    EXPECT_TRUE(is_alone_at(ledger, pause - 1us));
    EXPECT_FALSE(is_alone_at(ledger, pause));
  };
  for (const auto pause : {2ms, 4ms, 8ms, 16ms, 32ms, 64ms, 128ms, 128ms}) expect_pause(pause);
  ledger.add(1s, {});
  expect_pause(2ms);
}

}  // namespace
}  // namespace triga
