//===- Compiled.h - What the object file of a program defines -------------===//
#pragma once

extern "C" {
void rf_entry();
extern const char rf_signature[]; // NOLINT(modernize-avoid-c-arrays)
}
