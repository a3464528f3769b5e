// Prints the results of mean.mlir.
#include "rf/Runtime/rf_model.h"

#include <stdio.h>

int main(void) {
  float data[] = {1, 2, 6, 5, 0, 0};
  int32_t lengths[] = {3, 1};
  int64_t shape[] = {2, 3};
  rf_array mean;
  rf_context *context = rf_create_context(NULL, 0);
  if (!context || rf_set_input(context, "data", &(rf_array){"float32", 2, shape, data}) != 0 ||
      rf_set_input(context, "data:size1", &(rf_array){"int32", 1, shape, lengths}) != 0 ||
      rf_run(context) != 0 || rf_get_output(context, "mean", &mean) != 0) {
    puts(rf_last_error());
    return 1;
  }
  const float *values = mean.data;
  printf("mean = [%g, %g]\n", values[0], values[1]);
  rf_destroy_context(context);
  return 0;
}
