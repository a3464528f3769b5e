#include "rf/Runtime/ABI.h"
#include "rf/Runtime/Device.h"
#include "rf/Runtime/Emulator.h"

namespace rf::runtime {

std::span<const Symbol> abiSymbols() {
#define RF_SYMBOL(name)                                                                            \
  Symbol { #name, reinterpret_cast<void *>(name) }
  static const std::array symbols = {RF_SYMBOL(_mlir_ciface_rf_input),
                                     RF_SYMBOL(_mlir_ciface_rf_output),
                                     RF_SYMBOL(_mlir_ciface_rf_workspace),
                                     RF_SYMBOL(_mlir_ciface_rf_grow_workspace),
                                     RF_SYMBOL(_mlir_ciface_rf_swap_workspace),
                                     RF_SYMBOL(_mlir_ciface_rf_copy_dim),
                                     RF_SYMBOL(_mlir_ciface_rf_dim_lengths),
                                     RF_SYMBOL(_mlir_ciface_rf_dim_starts),
                                     RF_SYMBOL(_mlir_ciface_rf_dim_total),
                                     RF_SYMBOL(_mlir_ciface_rf_poll),
                                     RF_SYMBOL(_mlir_ciface_rf_pause),
                                     RF_SYMBOL(_mlir_ciface_rf_thread_count),
                                     RF_SYMBOL(_mlir_ciface_rf_is_loading),
                                     RF_SYMBOL(_mlir_ciface_rf_constant),
                                     RF_SYMBOL(_mlir_ciface_rf_begin_kernel),
                                     RF_SYMBOL(_mlir_ciface_rf_end_kernel),
                                     RF_SYMBOL(_mlir_ciface_rf_release_weight),
                                     RF_SYMBOL(_mlir_ciface_rf_bind_dim),
                                     RF_SYMBOL(_mlir_ciface_rf_dim_extent),
                                     RF_SYMBOL(_mlir_ciface_rf_input_width),
                                     RF_SYMBOL(_mlir_ciface_rf_check),
                                     RF_SYMBOL(_mlir_ciface_rf_upload),
                                     RF_SYMBOL(_mlir_ciface_rf_download),
                                     RF_SYMBOL(_mlir_ciface_rf_launch),
                                     RF_SYMBOL(_mlir_ciface_rf_staging),
                                     RF_SYMBOL(_mlir_ciface_rf_staging_limit),
                                     RF_SYMBOL(_mlir_ciface_rf_gemm_bf16),
                                     RF_SYMBOL(_mlir_ciface_rf_gemm_f32),
                                     RF_SYMBOL(_mlir_ciface_rf_gemm_f64),
                                     RF_SYMBOL(rf_parallel_for),
                                     RF_SYMBOL(rf_open_cuda),
                                     RF_SYMBOL(rf_open_emulator),
                                     RF_SYMBOL(rf_emulator_register),
                                     RF_SYMBOL(rf_emulator_barrier),
                                     RF_SYMBOL(rf_emulator_shuffle),
                                     RF_SYMBOL(rf_emulator_multiply),
                                     RF_SYMBOL(rf_emulator_sleep),
                                     RF_SYMBOL(rf_emulator_shared),
                                     RF_SYMBOL(rf_emulator_access)};
#undef RF_SYMBOL
  return symbols;
}

} // namespace rf::runtime
