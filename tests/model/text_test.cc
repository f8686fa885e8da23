#include "daemon/model/text.h"

#include <gtest/gtest.h>

namespace ringside::model {
namespace {

TEST(Text, RepairsOnlyWhatIsNotUtf8) {
  EXPECT_EQ(RepairUtf8("größe\n"), "größe\n");
  EXPECT_EQ(RepairUtf8("a\xffz"), "a\ufffdz");
  EXPECT_EQ(RepairUtf8("cut \xe2\x82"), "cut \ufffd");
  EXPECT_EQ(RepairUtf8("\xed\xa0\x80"), "\ufffd");
}

// Stores hold these hashes. The value is xxHash's own for XXH3-128 of no bytes.
TEST(Text, HashesNeverChange) { EXPECT_EQ(HashOf(""), "99aa06d3014798d86001c324468d497f"); }

}  // namespace
}  // namespace ringside::model
