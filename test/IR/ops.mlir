// Each op prints as it is written, also after a trip through the generic form and through bytecode.
// RUN: rf-opt %s | FileCheck %s
// RUN: rf-opt %s --mlir-print-op-generic | rf-opt | FileCheck %s
// RUN: rf-opt %s --emit-bytecode | rf-opt | FileCheck %s
// RUN: rf-opt %s | rf-opt | FileCheck %s
#B = #rf.dim<"B", batch>
#T = #rf.dim<"T", per [#B]>
#F = #rf.dim<"F", 2>
#V = #rf.dim<"V", 3>
#D = #rf.dim<"D", per [#B]>
#E = #rf.dim<"E", per [#B]>
#G = #rf.dim<"G", per [#B]>
#N = #rf.dim<"N", per [#B]>
#M = #rf.dim<"M", per [#B, #V]>
!X = !rf.tensor<[#B, #T], f32>
!I = !rf.tensor<[#B, #T], i32>
!Y = !rf.tensor<[#B], f32>
!J = !rf.tensor<[#B], i32>

// CHECK-LABEL: func @dim_ops(
func.func @dim_ops(%b: !rf.dim<#B>, %t: !rf.dim<#T>, %j: !J) {
  // CHECK-NEXT: rf.static_dim : !rf.dim<#F>
  %f = rf.static_dim : !rf.dim<#F>
  // CHECK-NEXT: rf.derive_dim ceildiv %arg1, 4 : !rf.dim<#T> -> !rf.dim<#D>
  %d = rf.derive_dim ceildiv %t, 4 : !rf.dim<#T> -> !rf.dim<#D>
  // CHECK-NEXT: rf.derive_dim add -1, %arg1 : !rf.dim<#T> -> !rf.dim<#E>
  %e = rf.derive_dim add -1, %t : !rf.dim<#T> -> !rf.dim<#E>
  // CHECK-NEXT: rf.derive_dim mul %0, %arg1 from #T : !rf.dim<#F>, !rf.dim<#T> -> !rf.dim<#G>
  %g = rf.derive_dim mul %f, %t from #T : !rf.dim<#F>, !rf.dim<#T> -> !rf.dim<#G>
  // CHECK-NEXT: rf.bind_dim %arg2 : !rf.tensor<[#B], i32> -> !rf.dim<#N>
  %n = rf.bind_dim %j : !J -> !rf.dim<#N>
  // CHECK-NEXT: rf.dim_size %arg1 : !rf.dim<#T> -> !rf.tensor<[#B], i32>
  %0 = rf.dim_size %t : !rf.dim<#T> -> !J
  // CHECK-NEXT: rf.dim_extent %arg1 : !rf.dim<#T> -> !rf.tensor<[], i64>
  %1 = rf.dim_extent %t : !rf.dim<#T> -> !rf.tensor<[], i64>
  // CHECK-NEXT: rf.num_elements [#B, #F, #T](%arg0, %arg1) unmasked : !rf.tensor<[], i64>
  %2 = rf.num_elements [#B, #F, #T](%b, %t) unmasked : !rf.tensor<[], i64>
  // CHECK-NEXT: rf.masked_fraction [#T](%arg1) inverse : !rf.tensor<[#B], f32>
  %3 = rf.masked_fraction [#T](%t) inverse : !Y
  return
}

// CHECK-LABEL: func @sources(
func.func @sources(%b: !rf.dim<#B>) {
  // CHECK-NEXT: rf.constant 5.000000e-01 : bf16{{$}}
  %0 = rf.constant 0.5 : bf16
  // CHECK-NEXT: rf.constant true{{$}}
  %1 = rf.constant true
  // CHECK-NEXT: rf.constant 1 : i32 -> !rf.tensor<[], i32, sparse #V>
  %2 = rf.constant 1 : i32 -> !rf.tensor<[], i32, sparse #V>
  // CHECK-NEXT: rf.constant dense<[1, 2]> : tensor<2xui8> -> !rf.tensor<[#F], ui8>
  %3 = rf.constant dense<[1, 2]> : tensor<2xui8> -> !rf.tensor<[#F], ui8>
  // CHECK-NEXT: rf.iota %arg0 : !rf.tensor<[#B], i32>
  %4 = rf.iota %b : !J
  // CHECK-NEXT: rf.iota : !rf.tensor<[#F], f32>
  %5 = rf.iota : !rf.tensor<[#F], f32>
  return
}

// CHECK-LABEL: func @elementwise_ops(
func.func @elementwise_ops(%j: !J, %y: !Y, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // CHECK-NEXT: rf.combine mod %arg0, %arg0 unchecked : [[J:!rf.tensor<\[#B\], i32>]], [[J]] -> [[J]]
  %0 = rf.combine mod %j, %j unchecked : !J, !J -> !J
  // CHECK-NEXT: rf.compare less %arg0, %arg1 : [[J]], [[Y:!rf.tensor<\[#B\], f32>]] -> !rf.tensor<[#B], i1>
  %1 = rf.compare less %j, %y : !J, !Y -> !rf.tensor<[#B], i1>
  // CHECK-NEXT: rf.activation exp %arg0 : [[J]] -> [[Y]]
  %2 = rf.activation exp %j : !J -> !Y
  // CHECK-NEXT: rf.where %1, %arg0, %arg1 : !rf.tensor<[#B], i1>, [[J]], [[Y]] -> [[J]]
  %3 = rf.where %1, %j, %y : !rf.tensor<[#B], i1>, !J, !Y -> !J
  // CHECK-NEXT: rf.clip %arg1, %arg0, %arg0 : [[Y]], [[J]], [[J]] -> [[Y]]
  %4 = rf.clip %y, %j, %j : !Y, !J, !J -> !Y
  // CHECK-NEXT: rf.cast %arg1 : [[Y]] -> [[J]]
  %5 = rf.cast %y : !Y -> !J
  // CHECK-NEXT: rf.expand_dims %arg1 by [#T](%arg3) : [[Y]] -> !rf.tensor<[#B, #T], f32>
  %6 = rf.expand_dims %y by [#T](%t) : !Y -> !X
  // CHECK-NEXT: rf.transpose %6 : !rf.tensor<[#B, #T], f32> -> !rf.tensor<[#T, #B], f32>
  %7 = rf.transpose %6 : !X -> !rf.tensor<[#T, #B], f32>
  return
}

// CHECK-LABEL: func @reductions(
func.func @reductions(%x: !X, %y: !Y, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // CHECK-NEXT: rf.reduce mean %arg0 over [#T] unmasked : [[X:!rf.tensor<\[#B, #T\], f32>]] -> [[Y]]
  %0 = rf.reduce mean %x over [#T] unmasked : !X -> !Y
  // CHECK-NEXT: rf.moments %arg0 over [#T] : [[X]] -> [[Y]]
  %1:2 = rf.moments %x over [#T] : !X -> !Y
  // CHECK-NEXT: rf.moments %arg0 over [#T] correction %arg1 unmasked : [[X]], [[Y]] -> [[Y]]
  %2:2 = rf.moments %x over [#T] correction %y unmasked : !X, !Y -> !Y
  // CHECK-NEXT: rf.softmax %arg0 over [#B, #T] : [[X]]
  %3 = rf.softmax %x over [#B, #T] : !X
  // CHECK-NEXT: rf.softmax log %arg0 over [#T] unmasked : [[X]]
  %4 = rf.softmax log %x over [#T] unmasked : !X
  return
}

// CHECK-LABEL: func @index_ops(
func.func @index_ops(%x: !X, %i: !I, %j: !J, %y: !Y, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // CHECK-NEXT: rf.gather %arg0 at %arg2 along [#T] : [[X]], [[J]] -> [[Y]]
  %0 = rf.gather %x at %j along [#T] : !X, !J -> !Y
  // CHECK-NEXT: rf.gather %arg0 at %arg2, %arg2 along [#B, #T] clip : [[X]], [[J]], [[J]] -> [[Y]]
  %1 = rf.gather %x at %j, %j along [#B, #T] clip : !X, !J, !J -> !Y
  // CHECK-NEXT: rf.scatter sum %arg0 at %arg2 over [#T] into [#V] : [[X]], [[J]] -> !rf.tensor<[#B, #V], f32>
  %2 = rf.scatter sum %x at %j over [#T] into [#V] : !X, !J -> !rf.tensor<[#B, #V], f32>
  // CHECK-NEXT: rf.scatter max %arg0 at %arg2 over [#T] into [#T](%arg5) fill %arg3 unmasked unchecked : [[X]], [[J]], [[Y]] -> [[X]]
  %3 = rf.scatter max %x at %j over [#T] into [#T](%t) fill %y unmasked unchecked : !X, !J, !Y -> !X
  // CHECK-NEXT: rf.bucketize %arg1 over [#T] into [#V] : !rf.tensor<[#B, #T], i32> -> !rf.dim<#M>, !rf.tensor<[#B, #V, #M], i32>
  %m, %4 = rf.bucketize %i over [#T] into [#V] : !I -> !rf.dim<#M>, !rf.tensor<[#B, #V, #M], i32>
  return
}

// CHECK-LABEL: func @kernel_ops(
func.func @kernel_ops(%ok: !rf.tensor<[], i1>, %n: !rf.tensor<[], i64>, %y: !Y, %b: !rf.dim<#B>) {
  // CHECK-NEXT: rf.assert %arg0, ["got ", "!"](%arg1) : !rf.tensor<[], i1>, !rf.tensor<[], i64>
  rf.assert %ok, ["got ", "!"](%n) : !rf.tensor<[], i1>, !rf.tensor<[], i64>
  // CHECK-NEXT: rf.kernel parallel [#B] attributes {slots = array<i64: 0>} {
  // CHECK-NEXT:   rf.keep %arg2 : [[Y]] -> [[Y]]
  // CHECK-NEXT:   rf.yield %1 : [[Y]]
  // CHECK-NEXT: } -> [[Y]]
  %0 = rf.kernel parallel [#B] attributes {slots = array<i64: 0>} {
    %1 = rf.keep %y : !Y -> !Y
    rf.yield %1 : !Y
  } -> !Y
  return
}

// CHECK-LABEL: func @gradient_ops(
func.func @gradient_ops(%x: !X, %y: !Y, %j: !J, %b: !rf.dim<#B>, %t: !rf.dim<#T>) {
  // CHECK-NEXT: rf.watch %arg1 : [[Y]]
  %0 = rf.watch %y : !Y
  // CHECK-NEXT: rf.stop_gradient %arg0 : [[X]]
  %1 = rf.stop_gradient %x : !X
  // CHECK-NEXT: rf.scaled_gradient %arg0 scale %arg1 : [[X]], [[Y]]
  %2 = rf.scaled_gradient %x scale %y : !X, !Y
  // CHECK-NEXT: rf.scaled_gradient %arg0 scale %arg1 shift %arg0 over [#T] : [[X]], [[Y]], [[X]]
  %3 = rf.scaled_gradient %x scale %y shift %x over [#T] : !X, !Y, !X
  // CHECK-NEXT: rf.gradient %1 wrt %arg1 : [[X]] -> [[Y]]
  %4 = rf.gradient %1 wrt %y : !X -> !Y
  // CHECK-NEXT: rf.gradient %2, %0 seeds %arg0, %arg1 wrt %0, %arg0 : [[X]], [[Y]] -> [[Y]], [[X]]
  %5:2 = rf.gradient %2, %0 seeds %x, %y wrt %0, %x : !X, !Y -> !Y, !X
  // CHECK-NEXT: rf.pause %arg0, %arg2, %arg1 answered [0, 2] : [[X]], [[J]], [[Y]] -> [[X]], [[Y]]
  %6:2 = rf.pause %x, %j, %y answered [0, 2] : !X, !J, !Y -> !X, !Y
  return
}
