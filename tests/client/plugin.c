#include <ringside/ringside.h>

/* Calls `inside` within a span, if there is one. */
void Record(void (*inside)(void (*)(void))) {
  RINGSIDE_USAGE_ONCE("plugin.any");
  RINGSIDE_SPAN("plugin." PLUGIN);
  if (inside != NULL) inside(NULL);
}

__attribute__((destructor)) static void Unload(void) { RINGSIDE_SPAN("unload." PLUGIN); }
