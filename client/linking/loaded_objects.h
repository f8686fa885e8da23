// The program and the shared libraries that it has loaded.
#pragma once

#include <dlfcn.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace ringside::linking {

std::vector<std::string> LoadedLibraries();

// The file that holds this code or data, or empty text.
std::string FileOf(const void* address);

// Looks in a library and all that it depends on.
template <typename Function>
bool Resolve(void* library, const char* name, Function*& function) {
  function = reinterpret_cast<Function*>(dlsym(library, name));
  return function != nullptr;
}

// Whether any of them was linked against a function of that name.
bool IsImported(std::string_view name);

struct Redirection {
  const char* name;
  void* original;
  void* replacement;
};

// Sends the calls of a library's functions elsewhere: those of what is loaded, of what will be, and
// of dlsym's later results. LD_PRELOAD would miss dlsym, reach every child process, and abort
// programs that were built with AddressSanitizer. Returns false if the system forbids a change.
bool Redirect(std::span<const Redirection> redirections);

// Sends elsewhere only the calls that a library makes to a function of its own. Returns whether it
// had any that could be: one that was linked with -Bsymbolic has none.
bool RedirectOwnCalls(void* function, void* replacement);

}  // namespace ringside::linking
