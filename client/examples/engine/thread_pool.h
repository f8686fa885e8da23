#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <ringside/ringside.hpp>
#include <thread>
#include <vector>

namespace engine {

class ThreadPool {
 public:
  explicit ThreadPool(int thread_count);

  void Submit(std::function<void()> work);

 private:
  struct Task {
    std::function<void()> work;
    // Begins on the thread that submits, and ends on the one that takes the task.
    ringside::Span waiting;
  };

  void Work(const std::stop_token& stop);

  std::mutex mutex_;
  std::condition_variable_any has_tasks_;
  std::deque<Task> tasks_;
  // Last, so that they stop before the rest is destroyed.
  std::vector<std::jthread> threads_;
};

}  // namespace engine
