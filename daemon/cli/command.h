// A subcommand as plain data, from which parsing, help, man page and completion are all made.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace ringside::cli {

struct Flag {
  // Such as "--job" or "-o,--output". With no dash, such as "FILE", it is positional.
  std::string names;
  // Stands for the value in help, such as "NAME".
  std::string value_name;
  std::string help;
  // Left as it is unless the flag is given.
  std::variant<bool*, std::string*, std::optional<std::string>*, std::optional<int64_t>*,
               std::vector<std::string>*>
      target;
  bool required = false;
  // Left out of help, man page and completion.
  bool hidden = false;
};

struct Command {
  std::string name;
  // One line for the list of commands.
  std::string summary;
  // More for the command's own help.
  std::string details;
  std::vector<Flag> flags;
  // If set, gets all words from `--` or the first that is no flag, untouched.
  std::vector<std::string>* trailing_words = nullptr;
  // Returns the exit status, or throws Error. It owns what the flags point to.
  std::function<int()> run;
};

// Every command of this folder, in the order of the help.
std::vector<Command> Commands();

// Parses the arguments, runs the command that they name and returns the exit status.
int Main(const std::vector<Command>& commands, int argc, char** argv);

}  // namespace ringside::cli
