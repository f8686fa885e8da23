#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <iostream>

#include "daemon/cli/reference.h"

namespace ringside::cli {
namespace {

constexpr char kManualHead[] = R"(.TH RINGSIDE 1 "" Ringside "User Commands"
.nh
.ad l
.SH NAME
ringside \- always\-on telemetry for machine\-learning hosts
.SH SYNOPSIS
.B ringside
.I COMMAND
.RI [ FLAG ]...
.SH DESCRIPTION
Ringside records which APIs a job uses and where its time goes, on CPU and GPU.
Start with
.BR "ringside run \-\- python train.py" .
Commands use the daemon that is listening, and the user's own store if there is none.
.SH COMMANDS
)";

constexpr char kManualTail[] = R"(.SH ENVIRONMENT
.TP
.B RINGSIDE_RUNTIME_DIR
The folder of ingest.sock and api.sock. Default: /run/ringside, else /tmp/ringside\-UID.
.TP
.B RINGSIDE_STATE_DIR
The folder of the store.
.TP
.BR RINGSIDE_JOB ", " RINGSIDE_RUN
The name that a job keeps from launch to launch, and the id of one launch.
.TP
.B RINGSIDE_BUDGET
As \-\-budget; "all" records everything.
.TP
.B RINGSIDE_DISABLE=1
Record nothing.
.TP
.B RINGSIDE_USAGE_STDERR=1
Also print each first use.
.SH FILES
.TP
.IR /etc/ringside/ringside.toml ", " ~/.config/ringside/ringside.toml
The settings of the system's unit and of a user's.
.TP
.IR /var/lib/ringside ", " ~/.local/state/ringside
Their stores.
.SH EXIT STATUS
0, also for an empty answer; 1 when diff finds a regression or doctor a fault; 2 for any error.
.B ringside run
ends as its command does.
)";

// One line of text, in which nothing means anything to roff.
std::string Roff(const std::string& text) {
  return "\\&" +
         absl::StrReplaceAll(
             text, {{"\\", "\\e"}, {"-", "\\-"}, {"'", "\\(aq"}, {"`", "\\(ga"}, {"\n", " "}});
}

std::string ManualSection(const Command& command) {
  std::string text = absl::StrCat(".SS ringside ", Roff(command.name));
  for (const Flag& flag : command.flags) {
    if (!flag.hidden && !flag.names.starts_with('-')) absl::StrAppend(&text, " ", Roff(flag.names));
  }
  if (command.trailing_words != nullptr) text += Roff(" -- COMMAND...");
  absl::StrAppend(&text, "\n", Roff(command.summary), "\n.PP\n");
  for (const auto& view : absl::StrSplit(command.details, '\n', absl::SkipEmpty())) {
    absl::StrAppend(&text, Roff(std::string(view)), "\n.br\n");
  }
  for (const Flag& flag : command.flags) {
    if (flag.hidden) continue;
    absl::StrAppend(&text, ".TP\n\\fB", Roff(absl::StrReplaceAll(flag.names, {{",", ", "}})),
                    "\\fR");
    if (flag.names.starts_with('-')) absl::StrAppend(&text, " \\fI", Roff(flag.value_name), "\\fR");
    absl::StrAppend(&text, "\n", Roff(flag.help), "\n");
  }
  return text;
}

}  // namespace

Command ManualCommand(const std::vector<Command>& commands) {
  return {
      .name = "manual",
      .summary = "Print the man page",
      .details = "Read it with: ringside manual | man -l -",
      .run =
          [&commands] {
            std::cout << kManualHead;
            for (const Command& command : commands) std::cout << ManualSection(command);
            std::cout << kManualTail;
            return 0;
          },
  };
}

}  // namespace ringside::cli
