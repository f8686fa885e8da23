#include "client/examples/engine/thread_pool.h"

#include <pthread.h>

namespace engine {

ThreadPool::ThreadPool(int thread_count) {
  ringside::LogUsage("pool.create", {{"threads", std::to_string(thread_count)}});
  for (int index = 0; index < thread_count; ++index) {
    threads_.emplace_back([this, index](const std::stop_token& stop) {
      pthread_setname_np(pthread_self(), ("worker-" + std::to_string(index)).c_str());
      Work(stop);
    });
  }
}

void ThreadPool::Submit(std::function<void()> work) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back({std::move(work), ringside::Span("pool.wait")});
    RINGSIDE_VALUE("pool.queue_depth", tasks_.size());
  }
  has_tasks_.notify_one();
}

void ThreadPool::Work(const std::stop_token& stop) {
  while (true) {
    std::unique_lock lock(mutex_);
    if (!has_tasks_.wait(lock, stop, [&] { return !tasks_.empty(); })) return;
    Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task.waiting.End();
    task.work();
  }
}

}  // namespace engine
