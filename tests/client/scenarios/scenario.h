// Usage: client_scenarios NAME [NUMBER]
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <ringside/ringside.hpp>

// Defines a scenario. `number` is the program's second argument, or 0.
#define SCENARIO(name)                                                  \
  void name(int number);                                                \
  const bool kHas##name = ::ringside::scenarios::Register(#name, name); \
  void name([[maybe_unused]] int number)

#define REQUIRE(condition) ::ringside::scenarios::Require(condition, #condition)

namespace ringside::scenarios {

bool Register(const char* name, void (*scenario)(int));
void Require(bool condition, const char* text);

// Prints the number as a line, and waits for a line from the test or the end of its input.
void HandOver(int64_t number = 0);
// Calls `action` about once a millisecond until the test sends a line. Returns how often it did.
int RepeatUntilTold(const std::function<void()>& action);

// Spans named "tick".
void Ticks(int count);
int64_t NowNs();
void BurnMicroseconds(int microseconds);
int64_t ResidentKib();
// Runs `body` with the index of each of these threads, and waits for them.
void OnThreads(int count, const std::function<void(int)>& body);
// Runs `body` in a forked child, which leaves through exit, and requires its success.
void InChild(const std::function<void()>& body);

}  // namespace ringside::scenarios
