#pragma once

/* Gantry's pools for C, and for any language that can call C: each device's `shared_pool`. Every call is
 * thread-safe. A device is an ordinal, or -1 for the current one. A stream is a cudaStream_t, and null is the
 * legacy stream of the block's device. cudaStreamPerThread is refused. */

/* NOLINTBEGIN(modernize-*, readability-identifier-naming): this is C. */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum gantry_status_t {
  gantry_success = 0,
  gantry_out_of_memory = 1,
  gantry_refused = 2, /* A bad argument, or a request that would not be safe. */
  gantry_failed = 3,  /* CUDA failed, or there is no such device. */
} gantry_status_t;

/* In bytes of device memory, for all users of the pool. */
typedef struct gantry_stats_t {
  size_t live;
  size_t reserved;
  size_t peak_live;
  size_t peak_reserved;
} gantry_stats_t;

/* Why this thread's last failed call failed. It is valid until the thread's next failure. */
const char* gantry_last_error(void);

/* Device memory aligned to 256 bytes, or null for 0 bytes. The stream must outlive the block. */
gantry_status_t gantry_alloc(void** block, size_t bytes, int device, void* stream);

/* Work already queued on the block's own stream, and on those recorded for it, may still use it. */
gantry_status_t gantry_free(void* block);

/* Keeps the block from reuse until the work queued on `stream` by the time of the free is done. The stream
 * must outlive the block. */
gantry_status_t gantry_record_stream(void* block, void* stream);

/* Promises that `stream` is never destroyed, which spares each free on it an event. */
gantry_status_t gantry_keep_stream(int device, void* stream);

/* Once PyTorch or CuPy uses the pools, they sometimes wait in a way that would ruin a capture which they
 * cannot see. They do not from the first of these calls to the second, which takes the first's result once.
 */
void* gantry_announce_capture(void);
void gantry_end_announcement(void* announcement);

/* Gives back the memory that is neither live nor a graph's, on every device. It may wait for them. */
gantry_status_t gantry_trim(void);

/* The sums of all devices' figures. All zeros before the first use. */
gantry_status_t gantry_stats(gantry_stats_t* stats);

/* One device's figures. */
gantry_status_t gantry_device_stats(int device, gantry_stats_t* stats);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*, readability-identifier-naming) */
