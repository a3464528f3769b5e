// A C program uses a compiled library through rf_model.h.
// RUN: rf-translate %S/Inputs/scale.mlir --emit=shared -o %t.so
// RUN: %python -c "import numpy, safetensors.numpy as s; s.save_file({'layer.scale': numpy.float32([10, 100])}, '%t.safetensors')"
// RUN: %cc -std=c99 -Wall -Werror -I %source_dir/include %s %t.so -o %t
// RUN: %t %t.safetensors | FileCheck %s --match-full-lines
#include "rf/Runtime/rf_model.h"

#include <stdio.h>

static void report(int status) { puts(status == 0 ? "ok" : rf_last_error()); }

static void printOutput(const rf_context *context) {
  rf_array output;
  if (rf_get_output(context, "output", &output) != 0) {
    report(-1);
    return;
  }
  long count = 1;
  printf("%s", output.dtype);
  for (int axis = 0; axis < output.rank; count *= output.shape[axis++])
    printf("[%ld]", (long)output.shape[axis]);
  for (long i = 0; i < count; ++i)
    printf(" %g", ((const float *)output.data)[i]);
  puts("");
}

int main(int argc, char **argv) {
  // CHECK: cannot read the weights: absent.safetensors: No such file or directory
  report(rf_create_context("absent.safetensors", 0) ? 0 : -1);

  rf_context *context = rf_create_context(argv[argc - 1], 2);
  float frames[] = {1, 2, 3, 4, 5, 6, 7, 8};
  int64_t shape[] = {2, 2, 2}, lengths[] = {2, 1};
  rf_array data = {"float32", 3, shape, frames}, sizes = {"int64", 1, shape, lengths};
  // CHECK-NEXT: the program has no input 'date'
  report(rf_set_input(context, "date", &data));
  // CHECK-NEXT: input 'data' is missing; it should be float32["batch", "time", "feature"(2)]
  report(rf_run(context));

  // CHECK-COUNT-3: ok
  report(rf_set_input(context, "data", &data));
  report(rf_set_input(context, "data:size1", &sizes));
  report(rf_run(context));
  // CHECK-NEXT: float32[2][2][2] 10 200 30 400 50 600 0 0
  printOutput(context);

  // CHECK-NEXT: input 'data:size1' gives "time" the length -1 at [0], which is outside [0, 2^31)
  lengths[0] = -1;
  report(rf_run(context));
  // CHECK-NEXT: there are no results, as the last run failed or none was made
  printOutput(context);

  // The context outlives the error, and reads its inputs anew.
  // CHECK-NEXT: ok
  lengths[0] = 0;
  report(rf_run(context));
  // CHECK-NEXT: float32[2][1][2] 0 0 50 600
  printOutput(context);

  // CHECK-NEXT: an argument is NULL
  report(rf_run(NULL));
  rf_destroy_context(context);
  return 0;
}
