// RUN: %check_execution %s
#B = #rf.dim<"batch", batch>
#T = #rf.dim<"time", per [#B]>
#F = #rf.dim<"feature", 2>
#None = #rf.dim<"none", 0>
#H = #rf.dim<"history">
#H1 = #rf.dim<"history+1">
#H2 = #rf.dim<"history+2">
#R = #rf.dim<"steps">
#P = #rf.dim<"prefix", per [#B]>
#P1 = #rf.dim<"prefix+time", per [#B]>
#Q = #rf.dim<"all", per [#B]>
!C = !rf.tensor<[], i1>
!N = !rf.tensor<[], i32>
!V = !rf.tensor<[#B], i32>
!X = !rf.tensor<[#B, #T], i32>

// LET ragged: %x=[[1,2,3],[4,-99,-99]] %t=[3,1]

// GIVEN: %n=0
// GIVES: %a = 0
// GIVES: %b = 1
// GIVEN: %n=10
// GIVES: %a = 55
// GIVES: %b = 89
func.func @values_change_places(%n: !N) -> (!N, !N) {
  %zero = rf.constant 0 : i32
  %one = rf.constant 1 : i32
  %go = rf.compare less %zero, %n : !N, !N -> !C
  %count, %a, %b = rf.while %go, %zero, %zero, %one : !C, !N, !N, !N -> !N, !N, !N {
  ^bb0(%i: !N, %u: !N, %v: !N):
    %j = rf.combine add %i, %one : !N, !N -> !N
    %sum = rf.combine add %u, %v : !N, !N -> !N
    %again = rf.compare less %j, %n : !N, !N -> !C
    rf.yield %again, %j, %v, %sum : !C, !N, !N, !N
  }
  return %a, %b : !N, !N
}

// The argument is still read after the memory has grown for two appends.
// GIVEN: %n=0 %v=[1,10]
// GIVES: %y = [[], []]
// GIVEN: %n=6 %v=[1,10]
// GIVES: %y = [[1, 0, 1, 1, 1, 3], [10, 0, 10, 10, 10, 30]]
// GIVES: %y:size1 = 6
func.func @array_grows(%n: !N, %v: !V, %b: !rf.dim<#B>) -> !rf.tensor<[#B, #R], i32> {
  %zero = rf.constant 0 : i32
  %none = rf.static_dim : !rf.dim<#None>
  %empty = rf.expand_dims %v by [#None] : !V -> !rf.tensor<[#B, #None], i32>
  %go = rf.compare less %zero, %n : !N, !N -> !C
  %r, %y = rf.while %go, %none, %empty : !C, !rf.dim<#None>, !rf.tensor<[#B, #None], i32> -> !rf.dim<#R>, !rf.tensor<[#B, #R], i32> {
  ^bb0(%h: !rf.dim<#H>, %a: !rf.tensor<[#B, #H], i32>):
    %h1 = rf.derive_dim add %h, 1 : !rf.dim<#H> -> !rf.dim<#H1>
    %h2 = rf.derive_dim add %h1, 1 : !rf.dim<#H1> -> !rf.dim<#H2>
    %a1 = rf.pad constant %a along [#H] into [#H1](%h1) left %zero fill %v : !rf.tensor<[#B, #H], i32>, !N fill !V -> !rf.tensor<[#B, #H1], i32>
    %wide = rf.reduce sum %a over [#H] : !rf.tensor<[#B, #H], i32> -> !rf.tensor<[#B], i64>
    %sum = rf.cast %wide : !rf.tensor<[#B], i64> -> !V
    %a2 = rf.pad constant %a1 along [#H1] into [#H2](%h2) left %zero fill %sum : !rf.tensor<[#B, #H1], i32>, !N fill !V -> !rf.tensor<[#B, #H2], i32>
    %size = rf.dim_extent %h2 : !rf.dim<#H2> -> !N
    %again = rf.compare less %size, %n : !N, !N -> !C
    rf.yield %again, %h2, %a2 : !C, !rf.dim<#H2>, !rf.tensor<[#B, #H2], i32>
  }
  return %y : !rf.tensor<[#B, #R], i32>
}

// The carried dim starts with one length for all sequences.
// GIVEN: $ragged %n=8
// GIVES: %y = [[0, 1, 1, 2, 3, 1, 2, 3], [0, 1, 4, 4, 0, 0, 0, 0]]
// GIVES: %y:size1 = [8, 4]
func.func @ragged_cache_grows(%x: !X, %n: !N, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #Q], i32> {
  %f = rf.static_dim : !rf.dim<#F>
  %two = rf.iota : !rf.tensor<[#F], i32>
  %start = rf.expand_dims %two by [#B](%b) : !rf.tensor<[#F], i32> -> !rf.tensor<[#B, #F], i32>
  %go = rf.constant true
  %q, %y = rf.while %go, %f, %start : !C, !rf.dim<#F>, !rf.tensor<[#B, #F], i32> -> !rf.dim<#Q>, !rf.tensor<[#B, #Q], i32> {
  ^bb0(%p: !rf.dim<#P>, %a: !rf.tensor<[#B, #P], i32>):
    %p1 = rf.derive_dim add %p, %t : !rf.dim<#P>, !rf.dim<#T> -> !rf.dim<#P1>
    %a1 = rf.concat %a, %x along [#P, #T] into [#P1](%p1) : !rf.tensor<[#B, #P], i32>, !X -> !rf.tensor<[#B, #P1], i32>
    %size = rf.dim_extent %p1 : !rf.dim<#P1> -> !N
    %again = rf.compare less %size, %n : !N, !N -> !C
    rf.yield %again, %p1, %a1 : !C, !rf.dim<#P1>, !rf.tensor<[#B, #P1], i32>
  }
  return %y : !rf.tensor<[#B, #Q], i32>
}

// GIVEN: $ragged %c=true
// GIVES: %y = [[1, 2, 3], [4, 0, 0]]
// GIVES: %y:size1 = [3, 1]
// GIVEN: $ragged %c=false
// GIVES: %y = [[0, 1], [0, 1]]
// GIVES: %y:size1 = [2, 2]
func.func @branches_give_other_dims(%x: !X, %c: !C, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #Q], i32> {
  %q, %y = rf.if %c : !C -> !rf.dim<#Q>, !rf.tensor<[#B, #Q], i32> {
    rf.yield %t, %x : !rf.dim<#T>, !X
  } else {
    %f = rf.static_dim : !rf.dim<#F>
    %two = rf.iota : !rf.tensor<[#F], i32>
    %both = rf.expand_dims %two by [#B](%b) : !rf.tensor<[#F], i32> -> !rf.tensor<[#F, #B], i32>
    rf.yield %f, %both : !rf.dim<#F>, !rf.tensor<[#F, #B], i32>
  }
  return %y : !rf.tensor<[#B, #Q], i32>
}

// GIVEN: %n=-3 %c=false
// GIVES: %y = -3
// GIVEN: %n=0 %c=false
// GIVES: %y = 0
// GIVEN: %n=4 %c=true
// GIVES: %y = 1
// GIVEN: %n=0 %c=true
// FAILS: integer division by zero
// GIVEN: %n=-3 %c=true
// FAILS: gives "history" the length -3
func.func @only_a_body_that_runs_can_fail(%n: !N, %c: !C) -> !N {
  %y = rf.while %c, %n : !C, !N -> !N {
  ^bb0(%a: !N):
    %h = rf.bind_dim %n : !N -> !rf.dim<#H>
    %size = rf.dim_extent %h : !rf.dim<#H> -> !N
    %one = rf.combine floordiv %size, %n : !N, !N -> !N
    %again = rf.compare less %one, %a : !N, !N -> !C
    rf.yield %again, %one : !C, !N
  }
  return %y : !N
}

// Counts the steps of the Collatz sequences of 1 to n.
// GIVEN: %n=6
// GIVES: %total = 23
func.func @nested(%n: !N) -> !N {
  %zero = rf.constant 0 : i32
  %one = rf.constant 1 : i32
  %two = rf.constant 2 : i32
  %go = rf.constant true
  %last, %total = rf.while %go, %one, %zero : !C, !N, !N -> !N, !N {
  ^bb0(%i: !N, %before: !N):
    %large = rf.compare greater %i, %one : !N, !N -> !C
    %end, %after = rf.while %large, %i, %before : !C, !N, !N -> !N, !N {
    ^bb0(%k: !N, %steps: !N):
      %rest = rf.combine mod %k, %two : !N, !N -> !N
      %odd = rf.cast %rest : !N -> !C
      %next = rf.if %odd : !C -> !N {
        %three = rf.constant 3 : i32
        %thrice = rf.combine mul %k, %three : !N, !N -> !N
        %up = rf.combine add %thrice, %one : !N, !N -> !N
        rf.yield %up : !N
      } else {
        %down = rf.combine floordiv %k, %two : !N, !N -> !N
        rf.yield %down : !N
      }
      %more = rf.combine add %steps, %one : !N, !N -> !N
      %again = rf.compare greater %next, %one : !N, !N -> !C
      rf.yield %again, %next, %more : !C, !N, !N
    }
    %j = rf.combine add %i, %one : !N, !N -> !N
    %on = rf.compare less %i, %n : !N, !N -> !C
    rf.yield %on, %j, %after : !C, !N, !N
  }
  return %total : !N
}

// GIVEN: %x=[[1,2,3],[4,5,6]] %t=[3,1] %c=true
// GIVES: %sum = [24, 60]
// GIVEN: %x=[[1,2,3],[4,5,6]] %t=[3,1] %c=false
// GIVES: %sum = [6, 15]
func.func @padding_that_is_read_is_carried(%x: !X, %c: !C, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B], i64> {
  %first, %y = rf.while %c, %c, %x : !C, !C, !X -> !C, !X {
  ^bb0(%again: !C, %a: !X):
    %twice = rf.combine add %a, %a : !X, !X -> !X
    %never = rf.constant false
    rf.yield %again, %never, %twice : !C, !C, !X
  }
  %sum = rf.reduce sum %y over [#T] unmasked : !X -> !rf.tensor<[#B], i64>
  return %sum : !rf.tensor<[#B], i64>
}

// GIVEN: $ragged %v=[7,8]
// GIVES: %y = [[1, 2, 3, 7], [4, 8, 0, 0]]
func.func @append_outside_a_loop(%x: !X, %v: !V, %b: !rf.dim<#B>, %t: !rf.dim<#T>) -> !rf.tensor<[#B, #Q], i32> {
  %q = rf.derive_dim add %t, 1 : !rf.dim<#T> -> !rf.dim<#Q>
  %y = rf.append %x, %v along [#T] into [#Q](%q) : !X, !V -> !rf.tensor<[#B, #Q], i32>
  return %y : !rf.tensor<[#B, #Q], i32>
}
