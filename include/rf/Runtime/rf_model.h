/* rf_model.h - The C interface of a library from `rf-translate --emit=shared`.
 *
 * A function that fails returns NULL or -1, and rf_last_error() says why. */
#ifndef RF_MODEL_H
#define RF_MODEL_H

#include <stdint.h> /* NOLINT(modernize-deprecated-headers) */

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* NOLINTBEGIN(modernize-use-using) */
/* The memory for calls of the program. One thread may use it at a time. If the program
 * assigns to a weight, the context keeps the value of its last successful run. */
typedef struct rf_context rf_context;

/* A row-major array. */
typedef struct rf_array {
  const char *dtype; /* "float32", "int64", "bool" and so on */
  int rank;
  const int64_t *shape;
  const void *data;
} rf_array;
/* NOLINTEND(modernize-use-using) */

/* `weights` is the path of a .safetensors file, or NULL for a program without weights. With 0
 * `threads`, the context uses OMP_NUM_THREADS or all cores. */
rf_context *rf_create_context(const char *weights, int threads);
void rf_destroy_context(rf_context *context);

/* Sets an input, such as "data" or its lengths "data:size1", for all later runs. The data is not
 * copied and never written. */
int rf_set_input(rf_context *context, const char *key, const rf_array *array);

/* For a library that is compiled for a GPU: sets an input whose data is on the device. Then the
 * results are on the device too, but for their sizes, and rf_run may return before they are ready.
 */
int rf_set_device_input(rf_context *context, const char *key, const rf_array *array);

/* Sets the CUstream that later runs use; at first it is NULL. */
int rf_set_stream(rf_context *context, void *stream);

int rf_run(rf_context *context);

/* Gives a result of the last run, which is valid until the next. */
int rf_get_output(const rf_context *context, const char *key, rf_array *array);

/* The message of the calling thread's last failure. */
const char *rf_last_error(void);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif /* RF_MODEL_H */
