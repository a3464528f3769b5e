//===- CheckNaNs.h - Finds the op that gives a program's first NaN --------===//
#pragma once

/// Adds `--check-nans` to the command line, and that pass to the start of each pipeline.
void registerCheckNaNs();
