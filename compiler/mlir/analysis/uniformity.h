#pragma once

// Which threads get to an operation, and how often. A pass may add a barrier, or assume that a
// whole warp is present, only where all threads arrive.
//
// The answers err on the safe side: what cannot be proved is not uniform, and may run again.

#include <mlir/IR/Operation.h>
#include <mlir/IR/Value.h>

namespace cubinet {

// Whether all threads of a block that compute `value` get the same.
bool IsUniform(mlir::Value value);

// Whether all threads of a block get to `op` equally often.
bool RunsUniformly(mlir::Operation* op);

// Whether a thread may get to `op` more than once in a launch.
bool MayRunAgain(mlir::Operation* op);

}  // namespace cubinet
