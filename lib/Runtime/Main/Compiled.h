//===- Compiled.h - What the object file of a program defines -------------===//
#pragma once

#include "rf/Runtime/Device.h"

extern "C" {
extern const rf::runtime::DeviceCode rf_device_code;
void rf_entry();
extern const char rf_signature[]; // NOLINT(modernize-avoid-c-arrays)
}
