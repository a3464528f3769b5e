// RUN: rf-opt %s --split-input-file --verify-diagnostics

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @sort_needs_a_dim(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{needs a dim to sort along}}
  %0, %1 = rf.sort %x along [] into [#V] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H, #F, #V], f32>, !rf.tensor<[#H, #F, #V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @sort_runs_along_dims_of_the_source(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{cannot sort along "class"}}
  %0, %1 = rf.sort %x along [#V] into [#V] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H, #F, #V], f32>, !rf.tensor<[#H, #F, #V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @sort_gives_one_list(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{needs 1 entry in 'into', but has 2}}
  %0, %1 = rf.sort %x along [#F] into [#V, #F] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H, #F, #V], f32>, !rf.tensor<[#H, #F, #V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @sort_keeps_the_element_type(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{should give 'f32', but its result is 'f64'}}
  %0, %1 = rf.sort %x along [#F] into [#V] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H, #V], f64>, !rf.tensor<[#H, #V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @sort_has_positions_per_dim(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{needs 2 entries in 'positions', but has 1}}
  %0, %1 = rf.sort %x along [#H, #F] into [#V] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#V], f32>, !rf.tensor<[#V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @positions_have_the_dims_of_the_values(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{should give the dims ["heads", "class"], but its result has ["class"]}}
  %0, %1 = rf.sort %x along [#F] into [#V] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H, #V], f32>, !rf.tensor<[#V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @positions_are_i64(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{should give 'i64', but its result is 'i32'}}
  %0, %1 = rf.sort %x along [#F] into [#V] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H, #V], f32>, !rf.tensor<[#H, #V], i32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @sort_has_enough_elements(%x: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{cannot take 4 of the 2 elements along ["heads"]}}
  %0, %1 = rf.sort %x along [#H] into [#V] : !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#F, #V], f32>, !rf.tensor<[#F, #V], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
func.func @search_has_one_type(%v: !rf.tensor<[#H], f64>, %s: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{cannot search for float64 in float32}}
  %0 = rf.search_sorted %v in %s along [#F] : !rf.tensor<[#H], f64>, !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H], i32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @search_has_one_dim(%v: !rf.tensor<[#V], f32>, %s: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{needs 1 entry in 'along', but has 2}}
  %0 = rf.search_sorted %v in %s along [#H, #F] : !rf.tensor<[#V], f32>, !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#V], i32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @values_have_the_other_dims(%v: !rf.tensor<[#V], f32>, %s: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{needs values over "heads"}}
  %0 = rf.search_sorted %v in %s along [#F] : !rf.tensor<[#V], f32>, !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#V], i32>
  return
}

// -----

#B = #rf.dim<"batch">
#T = #rf.dim<"time", per [#B]>
func.func @searched_elements_are_contiguous(%v: !rf.tensor<[#T], f32>, %s: !rf.tensor<[#B, #T], f32>, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // expected-error @below {{cannot search along "batch", over which the lengths of another dim vary}}
  %0 = rf.search_sorted %v in %s along [#B] : !rf.tensor<[#T], f32>, !rf.tensor<[#B, #T], f32> -> !rf.tensor<[#T], i32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
func.func @search_gives_i32(%v: !rf.tensor<[#H], f32>, %s: !rf.tensor<[#H, #F], f32>) {
  // expected-error @below {{should give 'i32', but its result is 'i64'}}
  %0 = rf.search_sorted %v in %s along [#F] : !rf.tensor<[#H], f32>, !rf.tensor<[#H, #F], f32> -> !rf.tensor<[#H], i64>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @a_mask_is_bool(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#F], i32>) {
  // expected-error @below {{needs a mask of bool, not int32}}
  %0 = rf.masked_select %x where %m along [#F] into [#V] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F], i32> -> !rf.tensor<[#H, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @select_runs_over_the_mask(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#F], i1>) {
  // expected-error @below {{cannot run over "heads": the mask has dims ["feature"]}}
  %0 = rf.masked_select %x where %m along [#H] into [#V] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F], i1> -> !rf.tensor<[#F, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @select_needs_a_dim(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#F], i1>) {
  // expected-error @below {{needs at least one dim of the mask}}
  %0 = rf.masked_select %x where %m along [] into [#V] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F], i1> -> !rf.tensor<[#H, #F, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @select_keeps_the_other_dims(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#F], i1>) {
  // expected-error @below {{should give the dims ["heads", "class"], but its result has ["class"]}}
  %0 = rf.masked_select %x where %m along [#F] into [#V] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#F], i1> -> !rf.tensor<[#V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @scatter_reads_a_dim_of_the_source(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#V], i1>) {
  // expected-error @below {{cannot take elements along "class"}}
  %0 = rf.masked_scatter %x where %m along [#V] into [#V] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#V], i1> -> !rf.tensor<[#H, #F, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @scatter_has_the_dims_of_the_mask(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#V], i1>) {
  // expected-error @below {{should give the dims ["class", "heads"], but its result has ["heads"]}}
  %0 = rf.masked_scatter %x where %m along [#F] into [#V] : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#V], i1> -> !rf.tensor<[#H], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @backup_has_the_element_type(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#V], i1>, %b: !rf.tensor<[#V], f64>) {
  // expected-error @below {{needs a backup of float32, not float64}}
  %0 = rf.masked_scatter %x where %m along [#F] into [#V] backup %b : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#V], i1>, !rf.tensor<[#V], f64> -> !rf.tensor<[#H, #V], f32>
  return
}

// -----

#F = #rf.dim<"feature", 6>
#H = #rf.dim<"heads", 2>
#V = #rf.dim<"class", 4>
func.func @backup_has_no_other_dims(%x: !rf.tensor<[#H, #F], f32>, %m: !rf.tensor<[#V], i1>, %b: !rf.tensor<[#F], f32>) {
  // expected-error @below {{has a backup over ["feature"], which the result lacks}}
  %0 = rf.masked_scatter %x where %m along [#F] into [#V] backup %b : !rf.tensor<[#H, #F], f32>, !rf.tensor<[#V], i1>, !rf.tensor<[#F], f32> -> !rf.tensor<[#H, #V], f32>
  return
}
