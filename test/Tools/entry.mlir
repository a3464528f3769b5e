// A file with several programs needs --entry, unless one is called main.
// RUN: rf-run %s --entry=two | FileCheck %s
// RUN: rf-translate %s --entry=two --emit=exe -o %t && %t | FileCheck %s
// CHECK: output = 2

// RUN: not rf-run %s 2>&1 | FileCheck %s --check-prefix=UNCHOSEN
// RUN: not rf-translate %s --emit=exe -o %t 2>&1 | FileCheck %s --check-prefix=UNCHOSEN
// UNCHOSEN: error: no program is called 'main'; choose one with --entry: one, two

// The failed compilation has left the executable alone.
// RUN: %t | FileCheck %s

// RUN: echo "" | not rf-run - 2>&1 | FileCheck %s --check-prefix=EMPTY
// EMPTY: error: the file holds no rf program

// RUN: not rf-run %t.absent.mlir 2>&1 | FileCheck %s --check-prefix=ABSENT
// ABSENT: error: cannot open input file '{{.*}}.absent.mlir': No such file or directory

// RUN: rf-opt %s --rf-to-linalg | not rf-run - --entry=two 2>&1 | FileCheck %s --check-prefix=LOWERED
// LOWERED: error: - has left the rf dialect; compile it with rf-translate

func.func @one() -> !rf.tensor<[], i32> {
  %0 = rf.constant 1 : i32
  return %0 : !rf.tensor<[], i32>
}

func.func @two() -> !rf.tensor<[], i32> {
  %0 = rf.constant 2 : i32
  return %0 : !rf.tensor<[], i32>
}
