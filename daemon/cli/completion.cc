#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <iostream>

#include "daemon/cli/reference.h"

namespace ringside::cli {
namespace {

constexpr char kCompletionHead[] = R"(# shellcheck shell=bash disable=SC2207
_ringside() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]}
  local commands flags='' with_value='' launches='' i
)";

// An empty reply makes the shell complete file names.
constexpr char kCompletionTail[] = R"(  esac
  COMPREPLY=()
  if ((COMP_CWORD == 1)); then
    COMPREPLY=($(compgen -W "$commands --help --version" -- "$word"))
    return
  fi
  for ((i = 2; i < COMP_CWORD; i++)); do
    if [[ $launches && ${COMP_WORDS[i]} == -- ]]; then
      ((i + 1 < COMP_CWORD)) || COMPREPLY=($(compgen -c -- "$word"))
      return 0
    fi
  done
  if [[ $word == -* && " $with_value " != *" $before "* ]]; then
    COMPREPLY=($(compgen -W "$flags --help" -- "$word"))
  fi
}
complete -o default -F _ringside ringside
)";

std::string CompletionCase(const Command& command) {
  std::string flags;
  std::string with_value;
  for (const Flag& flag : command.flags) {
    if (flag.hidden || !flag.names.starts_with('-')) continue;
    for (const auto& name : absl::StrSplit(flag.names, ',')) {
      absl::StrAppend(&flags, " ", name);
      if (!std::holds_alternative<bool*>(flag.target)) absl::StrAppend(&with_value, " ", name);
    }
  }
  return absl::StrCat("    ", command.name, ") flags='", flags, "' with_value='", with_value, "'",
                      command.trailing_words != nullptr ? " launches=yes" : "", " ;;\n");
}

}  // namespace

Command CompletionCommand(const std::vector<Command>& commands) {
  return {
      .name = "completion",
      .summary = "Print the completion script for bash and zsh",
      .details =
          "In bash: source <(ringside completion)\n"
          "In zsh, first: autoload -U compinit bashcompinit && compinit && bashcompinit",
      .run =
          [&commands] {
            std::cout << kCompletionHead << "  commands='";
            for (const Command& command : commands) std::cout << ' ' << command.name;
            std::cout << "'\n  case ${COMP_WORDS[1]} in\n";
            for (const Command& command : commands) std::cout << CompletionCase(command);
            std::cout << kCompletionTail;
            return 0;
          },
  };
}

}  // namespace ringside::cli
