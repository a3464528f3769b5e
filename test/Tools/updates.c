// Each C context has its own values of the weights that a program updates.
// RUN: %python -c "import numpy as n, safetensors.numpy as s; v = n.float32([1, 2, 4]); s.save_file({'total': n.array(100, 'f4'), 'table': v, 'left': v, 'right': v}, '%t.safetensors')"
// RUN: cp %t.safetensors %t.before
// RUN: rf-translate %S/Inputs/tally.mlir --emit=shared -o %t.so
// RUN: %cc -std=c99 -Wall -Werror -I %source_dir/include %s %t.so -o %t
// RUN: %t %t.safetensors | FileCheck %s --match-full-lines
// RUN: rf-translate %S/Inputs/tally.mlir --emit=shared --target=cuda-emulator -o %t.so
// RUN: %t %t.safetensors | FileCheck %s --match-full-lines
// RUN: rf-run %S/Inputs/tally.mlir --weights %t.safetensors index=1 | FileCheck %s --check-prefix=ONCE
// RUN: cmp %t.safetensors %t.before
// ONCE: total = 102
// ONCE-NEXT: seen = [1, 2, 4]
// ONCE-NOT: =
#include "rf/Runtime/rf_model.h"

#include <stdio.h>

static void add(rf_context *context, int32_t index) {
  rf_array input = {"int32", 0, NULL, &index}, total;
  if (rf_set_input(context, "index", &input) != 0 || rf_run(context) != 0 ||
      rf_get_output(context, "total", &total) != 0)
    puts(rf_last_error());
  else
    printf("%g\n", *(const float *)total.data);
}

int main(int argc, char **argv) {
  rf_context *first = rf_create_context(argv[argc - 1], 1);
  // CHECK: 104
  add(first, 2);
  // CHECK-NEXT: {{.*}}index 3 from input 'index' is out of range{{.*}}
  add(first, 3);

  rf_context *second = rf_create_context(argv[argc - 1], 1);
  // CHECK-NEXT: 101
  add(second, 0);
  // CHECK-NEXT: 106
  add(first, 1);
  rf_destroy_context(first);
  rf_destroy_context(second);
  return 0;
}
