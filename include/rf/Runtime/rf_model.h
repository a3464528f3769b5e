/* rf_model.h - The C interface of any library from `rf-translate --emit=shared`.
 *
 * The header that comes with each library has the same functions under that library's own prefix,
 * so that one program can link several. */
#ifndef RF_MODEL_H
#define RF_MODEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
/* NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg) */

#ifndef RF_MODEL_TYPES
#define RF_MODEL_TYPES

/* A row-major array. */
typedef struct rf_array {
  const char *dtype; /* "float32", "int64", "bool" and so on */
  int rank;
  const int64_t *shape;
  const void *data;
} rf_array;

typedef struct rf_dim_info {
  const char *name;
  int64_t size;  /* -1 if it is dynamic */
  int is_ragged; /* whether it has lengths, with padding after them */
} rf_dim_info;

/* An input or an output. */
typedef struct rf_array_info {
  const char *key;
  const char *dtype;
  int rank;
  const rf_dim_info *dims;
  /* NULL for a tensor, else the name of the dim whose lengths or whose size this holds. */
  const char *lengths_of;
} rf_array_info;

/* An entry point: one of the programs in a library. */
typedef struct rf_entry_info {
  const char *name;
  int input_count, output_count;
  const rf_array_info *inputs, *outputs;
  /* All that the runtime knows of it, as JSON for `rf_mlir.load`. */
  const char *signature;
} rf_entry_info;

/* One run of one kernel. */
typedef struct rf_kernel_run {
  const char *entry;
  int index;                     /* in the entry point's order */
  const char *ops;               /* as in "matmul, add, relu" */
  const char *module, *location; /* the RF module's path and "file:line"; either may be "" */
  int64_t start, duration;       /* in nanoseconds of CLOCK_MONOTONIC */
  /* The operations of its products, and the size of what it reads and writes. */
  double flops, bytes;
  /* The same if every sequence were as long as the longest. */
  double padded_flops, padded_bytes;
} rf_kernel_run;

/* What a run calls, on the thread that started it. Any of it may be NULL or 0. A hook must not
 * change or destroy the running context. */
typedef struct rf_hooks {
  void *user;
  /* Gives the memory for a result that is no lengths, aligned to 64 bytes, or NULL to fail the run.
   * A library for a GPU asks only for results that stay on the device, and needs memory there. */
  void *(*allocate)(void *user, const rf_array *result);
  /* Follows each kernel. On a GPU, the run then waits for the device around each. */
  void (*on_kernel)(void *user, const rf_kernel_run *run);
  /* Loops ask this about ten times a second. Anything but 0 fails the run. */
  int (*should_stop)(void *user);
  /* Whether kernels run on the threads of a libgomp that the process has loaded. */
  int shares_openmp;
} rf_hooks;

#endif /* RF_MODEL_TYPES */

#pragma GCC visibility push(default)

/* A function that fails returns NULL or -1 and never ends the process. This is then the message of
 * the calling thread's last failure. */
const char *rf_last_error(void);
/* Whether that failure was one of a GPU or its driver, rather than of the arguments. */
int rf_last_error_is_device(void);

/* The entry points from 0 on, and then NULL. The first is `main` if there is one. The result lasts
 * as long as the process. */
const rf_entry_info *rf_get_entry(int index);

/* One copy of the weights for all entry points. Any number of threads may use it at once. */
typedef struct rf_model rf_model;

/* `weights` is the path of a .safetensors file, or NULL if no entry point has weights. The file
 * must not be overwritten in place while the model lives. 0 `threads` means OMP_NUM_THREADS or all
 * cores. It fails if the processor lacks instructions that the library was compiled for. */
rf_model *rf_load_model(const char *weights, int threads);
/* The weights go when the model's last context has gone too. */
void rf_release_model(rf_model *model);

/* The memory for calls of one entry point. One thread may use it at a time. If the program assigns
 * to a weight, the context keeps the value of its last successful run. */
typedef struct rf_context rf_context;

/* Each run uses up to `threads` threads. NULL as `entry` means the first. */
rf_context *rf_create_entry_context(const rf_model *model, const char *entry, int threads);
/* A context for the first entry point, with weights of its own. */
rf_context *rf_create_context(const char *weights, int threads);
void rf_destroy_context(rf_context *context);

/* Sets an input, such as "data" or its lengths "data:size1", for all later runs. The data is not
 * copied and never written. */
int rf_set_input(rf_context *context, const char *key, const rf_array *array);
/* For a library that is compiled for a GPU: sets an input whose data is on the device. Then the
 * results are on the device too, but for their lengths, and a run may return before they are ready.
 */
int rf_set_device_input(rf_context *context, const char *key, const rf_array *array);
int rf_clear_inputs(rf_context *context);

/* Sets the CUstream that later runs use; at first it is NULL. */
int rf_set_stream(rf_context *context, void *stream);
/* Copies the hooks for later runs. */
int rf_set_hooks(rf_context *context, const rf_hooks *hooks);

int rf_run(rf_context *context);

/* Gives a result of the last run. It is valid until another run of the context has succeeded, so it
 * can be an input of that run. */
int rf_get_output(const rf_context *context, const char *key, rf_array *array);

/* The memory that the context keeps between runs, or -1. */
int64_t rf_get_workspace_bytes(const rf_context *context);

#pragma GCC visibility pop
/* NOLINTEND(modernize-use-using, modernize-redundant-void-arg) */
#ifdef __cplusplus
}
#endif

#endif /* RF_MODEL_H */
