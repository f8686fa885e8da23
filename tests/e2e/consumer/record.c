// For each number on stdin, records that many spans and then prints the total so far.
#include <ringside/ringside.h>
#include <stdio.h>

int main(void) {
  RINGSIDE_USAGE_ONCE("consumer.c");
  long total = 0;
  for (long count = 0; scanf("%ld", &count) == 1;) {
    for (; count > 0; --count, ++total) {
      RINGSIDE_SPAN("work");
    }
    printf("%ld\n", total);
    fflush(stdout);
  }
  return 0;
}
