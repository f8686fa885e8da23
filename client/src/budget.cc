#include "client/src/budget.h"

#include <algorithm>
#include <charconv>
#include <cstdlib>

namespace ringside::client {
namespace {

constexpr double kDefaultShare = 0.0025;
constexpr double kHeadStartNs = 5e8;
constexpr double kFade = 0.9;
// The credit or the debt, in costs of one stretch, at which the choice is no longer random.
constexpr double kSwingStretches = 4;

}  // namespace

// strtod would follow the program's locale.
double ParseBudget(std::string_view text) {
  if (text == "all") return 1;
  if (text.ends_with('%')) text.remove_suffix(1);
  double digits = 0;
  double divisor = 100;
  if (const size_t mark = text.find_first_of("eE"); mark != std::string_view::npos) {
    const char* first = text.data() + mark + 1;
    if (first != text.end() && *first == '+') ++first;
    int8_t exponent = 0;
    const auto [end, error] = std::from_chars(first, text.end(), exponent);
    if (error != std::errc() || end != text.end()) return kDefaultShare;
    for (int step = 0; step < std::abs(exponent); ++step) divisor *= exponent < 0 ? 10 : 0.1;
    text.remove_suffix(text.size() - mark);
  }
  bool after_point = false;
  for (const char letter : text) {
    if (letter == '.' && !after_point) {
      after_point = true;
    } else if (letter >= '0' && letter <= '9') {
      digits = digits * 10 + (letter - '0');
      if (after_point) divisor *= 10;
    } else {
      return kDefaultShare;
    }
  }
  return text.empty() || text == "." ? kDefaultShare : std::min(1.0, digits / divisor);
}

void Budget::Start(double share, uint64_t seed) {
  share_ = share;
  credit_ns_ = kHeadStartNs;
  random_ = seed;
}

void Budget::Book(double duration_ns, double charged_ns, bool recorded) {
  // A long quiet time earns no more than another head start.
  credit_ns_ = std::min(credit_ns_ + share_ * duration_ns - charged_ns, kHeadStartNs);
  head_start_spent_ = head_start_spent_ || credit_ns_ <= 0;
  if (recorded) {
    cost_ns_ *= kFade;
    time_ns_ = time_ns_ * kFade + duration_ns;
    stretches_ = stretches_ * kFade + 1;
  }
  cost_ns_ += charged_ns;
}

bool Budget::Pick() {
  if (share_ <= 0 || share_ >= 1) return share_ >= 1;
  if (!head_start_spent_) return true;
  if (cost_ns_ <= 0 || stretches_ <= 0) return credit_ns_ > 0;
  const double swing = credit_ns_ / (kSwingStretches * cost_ns_ / stretches_);
  if (swing >= 1) return true;
  // Random, so that no rhythm of the program, such as a checkpoint every tenth step, is favoured.
  // The swing steers the chance so that errors of the estimate do not add up.
  return Random() < share_ * time_ns_ / cost_ns_ * (1 + swing);
}

// SplitMix64.
double Budget::Random() {
  uint64_t bits = random_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
  return static_cast<double>((bits ^ bits >> 31) >> 11) * 0x1p-53;
}

}  // namespace ringside::client
