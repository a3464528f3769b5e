// Two libraries in one program, each through its own header.
// RUN: rm -rf %t && mkdir %t && cd %t
// RUN: rf-translate %S/Inputs/two_entries.mlir --emit=shared -o libshift.so
// RUN: rf-translate %S/Inputs/scale.mlir --emit=shared -o other.so --prefix=scale --header=scale.h
// RUN: %python -c "import numpy as np, safetensors.numpy as s; s.save_file({'matrix': np.eye(2048, k=1, dtype='f'), 'layer.scale': np.float32([10, 100])}, 'weights')"
// RUN: %cc -std=c99 -Wall -Wextra -pedantic -Werror -I . %s %t/libshift.so %t/other.so -o program
// RUN: env MALLOC_PERTURB_=85 ./program | FileCheck %s --match-full-lines
#include "libshift.h"
#include "scale.h"

#include <stdio.h>

static void list(const char *role, const rf_array_info *arrays, int count) {
  for (const rf_array_info *array = arrays; array < arrays + count; ++array) {
    printf("%s %s %s", role, array->key, array->dtype);
    for (const rf_dim_info *dim = array->dims; dim < array->dims + array->rank; ++dim)
      printf(" %s%s=%ld", dim->name, dim->is_ragged ? "*" : "", (long)dim->size);
    printf(" of %s\n", array->lengths_of ? array->lengths_of : "nothing");
  }
}

/* In MiB. */
static long residentMemory(void) {
  long size = 0;
  long resident = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  int found = fscanf(file, "%ld %ld", &size, &resident); // NOLINT
  fclose(file);
  return found == 2 ? resident / 256 : 0;
}

static void printKernel(void *user, const rf_kernel_run *run) {
  printf("%s %s: %s, %.0f flops\n", (const char *)user, run->entry, run->ops, run->flops);
}

static void runAgain(void *context, const rf_kernel_run *run) {
  puts(shift_run(context) ? shift_last_error() : run->ops);
}

static void *refuse(void *user, const rf_array *result) {
  printf("%s %s[%ld]\n", (const char *)user, result->dtype, (long)result->shape[1]);
  return NULL;
}

int main(void) {
  // CHECK:      encode
  // CHECK-NEXT: input data float32 batch=-1 time*=-1 in=2048 of nothing
  // CHECK-NEXT: input data:size1 int32 batch=-1 of time
  // CHECK-NEXT: output encoded float32 batch=-1 time*=-1 out=2048 of nothing
  // CHECK:      step
  // CHECK-NEXT: input state float32 batch=-1 in=2048 of nothing
  for (int i = 0; shift_get_entry(i); ++i) {
    const rf_entry_info *entry = shift_get_entry(i);
    puts(entry->name);
    list("input", entry->inputs, entry->input_count);
    list("output", entry->outputs, entry->output_count);
  }

  // CHECK: the number of threads must be between 1 and 256, not -1
  puts(shift_load_model("weights", -1) ? "loaded" : shift_last_error());

  // The matrix has 16 MiB.
  // CHECK-NEXT: 1 copy
  long before = residentMemory();
  shift_model *model = shift_load_model("weights", 1);
  shift_context *step = shift_create_entry_context(model, "step", 2);
  shift_context *encode = shift_create_entry_context(model, NULL, 2);
  printf("%ld copy\n", (residentMemory() - before + 8) / 16);

  // CHECK-NEXT: the library has no entry point 'stop', only 'encode', 'step'
  puts(shift_create_entry_context(model, "stop", 1) ? "found" : shift_last_error());
  shift_release_model(model);
  shift_destroy_context(encode);

  // CHECK-COUNT-3: seen step: matmul, 8388608 flops
  static float first[2048] = {7};
  rf_array state = {"float32", 2, (int64_t[]){1, 2048}, first};
  shift_set_hooks(step, &(rf_hooks){.user = "seen", .on_kernel = printKernel});
  for (int i = 0; i < 3; ++i)
    if (shift_set_input(step, "state", &state) || shift_run(step) ||
        shift_get_output(step, "state", &state))
      puts(shift_last_error());

  // A rejected call leaves the state alone, also when the memory is asked for again.
  // CHECK-NEXT: input 'state' has the shape [1], {{.*}}
  shift_set_input(step, "state", &(rf_array){"float32", 1, state.shape, first});
  puts(shift_run(step) ? shift_last_error() : "ran");

  // CHECK-NEXT: the context is running already
  shift_set_hooks(step, &(rf_hooks){.user = step, .on_kernel = runAgain});
  if (shift_set_input(step, "state", &state) || shift_run(step) ||
      shift_get_output(step, "state", &state))
    puts(shift_last_error());

  // CHECK-NEXT: 70 0
  scale_context *other = scale_create_context("weights", 1);
  rf_array scaled = {"float32", 3, (int64_t[]){1, 1, 2}, (const float *)state.data + 4};
  if (scale_set_input(other, "data", &scaled) ||
      scale_set_input(other, "data:size1", &(rf_array){"int32", 1, scaled.shape, (int32_t[]){1}}) ||
      scale_run(other) || scale_get_output(other, "output", &scaled))
    puts(scale_last_error());
  printf("%g %g\n", ((const float *)scaled.data)[0], ((const float *)scaled.data)[1]);

  // CHECK-NEXT: asked for float32[2048]
  // CHECK-NEXT: the hook has given no memory, aligned to 64 bytes, for a result of 8192 bytes
  shift_set_hooks(step, &(rf_hooks){.user = "asked for", .allocate = refuse});
  puts(shift_run(step) ? shift_last_error() : "ran");

  // CHECK-NEXT: input 'data' is missing; {{.*}}
  scale_clear_inputs(other);
  puts(scale_run(other) ? scale_last_error() : "ran");
  scale_destroy_context(other);
  shift_destroy_context(step);
  return 0;
}
