#pragma once

// Where the address of a buffer comes from, and where it goes. A pass may move a buffer, or let two
// of its lifetimes share memory, only if it can see every use.

#include <llvm/ADT/SetVector.h>
#include <mlir/IR/Value.h>

#include <optional>

namespace cubinet {

// The memref or pointer that views, casts and offsets lead back to.
mlir::Value BufferOf(mlir::Value value);

// The buffer, its views, and the pointers and integers that hold its address, in callees too. Unset
// if one of them is yielded, returned or stored.
std::optional<llvm::SetVector<mlir::Value>> AliasesOf(mlir::Value buffer);

// Whether the buffer may have uses that AliasesOf() cannot find.
inline bool Escapes(mlir::Value buffer) { return !AliasesOf(buffer); }

}  // namespace cubinet
