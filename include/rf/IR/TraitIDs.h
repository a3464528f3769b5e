//===- TraitIDs.h - Lets GCC's code find the traits of Clang's ------------===//
//
// MLIR identifies a trait by the name that the compiler prints for `Trait<Empty>`, where `Empty` is
// local to a function. Clang, which builds Debian's MLIR, leaves that function out, and GCC does
// not. Without this header, which the build includes first, `func.return` could be no terminator.
//
//===----------------------------------------------------------------------===//
#pragma once

#include "mlir/Support/TypeID.h"

#include <string>

namespace rf {
/// Where GCC's name of a trait has the function; `npos` for any other type, and under Clang.
template <typename T>
constexpr size_t kTraitScope = std::string_view(llvm::getTypeName<T>()).find("mlir::TypeID::get<");
} // namespace rf

template <typename T>
  requires(rf::kTraitScope<T> != std::string_view::npos)
class mlir::detail::TypeIDResolver<T, void> : FallbackTypeIDResolver {
public:
  static TypeID resolveTypeID() {
    // MLIR keeps a reference to the name.
    static const std::string name =
        llvm::getTypeName<T>().substr(0, rf::kTraitScope<T>).str() + "Empty>";
    static const TypeID id = registerImplicitTypeID(name);
    return id;
  }
};
