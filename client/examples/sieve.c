/* Counts primes a segment at a time, and shows the C API.
 *
 *   ringside run -- ringside-example-sieve */
#include <ringside/ringside.h>
#include <stdio.h>

enum { kSegments = 64, kSegmentSize = 1 << 16 };

static void CrossOut(char* composite, size_t first) {
  RINGSIDE_SPAN("cross_out");
  const size_t end = first + kSegmentSize;
  for (size_t factor = 2; factor * factor < end; ++factor) {
    size_t multiple = (first + factor - 1) / factor * factor;
    if (multiple < factor * factor) multiple = factor * factor;
    for (; multiple < end; multiple += factor) composite[multiple - first] = 1;
  }
}

static size_t CountPrimes(size_t first) {
  RINGSIDE_SPAN("segment");
  RINGSIDE_USAGE_ONCE("sieve.segmented");
  char composite[kSegmentSize] = {0};
  CrossOut(composite, first);
  size_t primes = 0;
  for (size_t index = 0; index < kSegmentSize; ++index) {
    if (!composite[index] && first + index >= 2) ++primes;
  }
  return primes;
}

int main(void) {
  size_t total = 0;
  for (size_t segment = 0; segment < kSegments; ++segment) {
    const size_t primes = CountPrimes(segment * kSegmentSize);
    RINGSIDE_VALUE("primes_per_segment", primes);
    total += primes;
    ringside_step();
  }
  printf("%zu primes below %d\n", total, kSegments * kSegmentSize);
  return 0;
}
