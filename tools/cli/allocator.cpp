// The program links jemalloc: a request's objects are made on one thread and freed on another, in
// bursts, which glibc's allocator handles slowly.

/// jemalloc reads this as it starts. Without a thread of its own, an idle process would never hand
/// freed memory back.
extern "C" const char* const malloc_conf =
    "background_thread:true,max_background_threads:1,dirty_decay_ms:1000";
