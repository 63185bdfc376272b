// Gives MLIR kernels the tracing that cubinet/trace.cuh gives CUDA C++. The cubinet.trace
// operations belong to no dialect, so MLIR does not verify them and this pass must.

#include <mlir/Dialect/Arith/IR/Arith.h>
#include <mlir/Dialect/LLVMIR/LLVMDialect.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Parser/Parser.h>

#include "compiler/mlir/passes/passes.h"
#include "core/formats/trace_buffer.h"

namespace cubinet {
namespace {

namespace arith = mlir::arith;
namespace ll = mlir::LLVM;

constexpr const char* kRecorder = "__cubinet_trace_record";
// What cubinet/trace.cuh does for CUDA C++. core/formats/trace_buffer.h has the layout.
constexpr const char* kRecorderSource = R"(
llvm.mlir.global weak @cubinet_trace_v1(dense<0> : tensor<3xi64>) {addr_space = 1 : i32, alignment = 8 : i64} : !llvm.array<3 x i64>
llvm.func internal @__cubinet_trace_record(%name: !llvm.ptr, %size: i32, %flags: i32, %start: i64, %payload: i64) attributes {always_inline} {
  %buffer = llvm.mlir.addressof @cubinet_trace_v1 : !llvm.ptr<1>
  llvm.inline_asm has_side_effects "{ .reg .pred p; .reg .b32 a, b, c; .reg .b64 to, room, slot, end, time, block;
    mov.u64 end, %clock64;  mov.u64 time, %globaltimer;
    activemask.b32 a;  mov.u32 b, %lanemask_lt;  and.b32 a, a, b;  setp.eq.u32 p, a, 0;
    @p ld.global.u64 to, [$0];  @p ld.global.u64 room, [$0+8];  setp.ne.and.u64 p, to, 0, p;
    @p atom.global.add.u64 slot, [$0+16], 1;  setp.lt.and.u64 p, slot, room, p;
    mad.lo.u64 to, slot, 64, to;
    mov.u32 a, %ctaid.z;  mov.u32 b, %nctaid.y;  mov.u32 c, %ctaid.y;  mad.lo.u32 a, a, b, c;
    mov.u32 b, %nctaid.x;  mov.u32 c, %ctaid.x;  cvt.u64.u32 block, c;  mad.wide.u32 block, a, b, block;
    mov.u32 a, %tid.z;  mov.u32 b, %ntid.y;  mov.u32 c, %tid.y;  mad.lo.u32 a, a, b, c;
    mov.u32 b, %ntid.x;  mov.u32 c, %tid.x;  mad.lo.u32 a, a, b, c;  shr.u32 a, a, 5;  mov.u32 b, %smid;
    @p st.global.v2.u64 [to], {$1, $5};  @p st.global.v2.u64 [to+16], {$4, end};
    @p st.global.v2.u64 [to+32], {time, block};  @p st.global.v4.u32 [to+48], {b, a, $2, $3}; }",
    "l,l,r,r,l,l,~{memory}" %buffer, %name, %size, %flags, %start, %payload : (!llvm.ptr<1>, !llvm.ptr, i32, i32, i64, i64) -> ()
  llvm.return
})";

enum class Kind : uint8_t { kBegin, kEnd, kMark };

std::optional<Kind> KindOf(mlir::Operation* op) {
  const llvm::StringRef name = op->getName().getStringRef();
  if (name == "cubinet.trace.begin") return Kind::kBegin;
  if (name == "cubinet.trace.end") return Kind::kEnd;
  if (name == "cubinet.trace.mark") return Kind::kMark;
  return std::nullopt;
}

mlir::ValueRange PayloadOf(mlir::Operation* op) {
  return op->getOperands().drop_front(KindOf(op) == Kind::kEnd ? 1 : 0);
}

bool IsWellFormed(mlir::Operation* op) {
  if (op->getNumRegions() != 0 || !op->getParentOfType<mlir::FunctionOpInterface>()) return false;
  if (KindOf(op) == Kind::kBegin)
    return op->getNumOperands() == 0 && op->getNumResults() == 1 &&
           op->getResult(0).getType().isSignlessInteger(64);
  if (KindOf(op) == Kind::kEnd &&
      (op->getNumOperands() == 0 || !op->getOperand(0).getType().isSignlessInteger(64)))
    return false;
  auto name = op->getAttrOfType<mlir::StringAttr>("name");
  const mlir::ValueRange payload = PayloadOf(op);
  return name && name.size() <= kMaxTraceNameBytes && op->getNumResults() == 0 &&
         (payload.empty() || (payload.size() == 1 && payload[0].getType().isSignlessIntOrIndex() &&
                              !payload[0].getType().isInteger(128)));
}

class Lowering {
 public:
  explicit Lowering(mlir::Operation* device) : symbols_(device) {}

  void Lower(mlir::Operation* op) {
    mlir::ImplicitLocOpBuilder b(op->getLoc(), op);
    const auto number = [&](int64_t value, int bits) -> mlir::Value {
      return arith::ConstantIntOp::create(b, value, bits);
    };
    if (KindOf(op) == Kind::kBegin) {
      op->replaceAllUsesWith(ll::CallIntrinsicOp::create(
          b, b.getI64Type(), b.getStringAttr("llvm.nvvm.read.ptx.sreg.clock64"), {}));
      op->erase();
      return;
    }
    const bool is_range = KindOf(op) == Kind::kEnd;
    const bool has_payload = !PayloadOf(op).empty();
    mlir::Value payload = has_payload ? PayloadOf(op)[0] : number(0, 64);
    if (payload.getType().isIndex())
      payload = arith::IndexCastOp::create(b, b.getI64Type(), payload);
    if (payload.getType().isInteger(1))
      payload = arith::ExtUIOp::create(b, b.getI64Type(), payload);
    if (!payload.getType().isInteger(64))
      payload = arith::ExtSIOp::create(b, b.getI64Type(), payload);
    const auto name = op->getAttrOfType<mlir::StringAttr>("name");
    ll::CallOp::create(
        b, Recorder(op->getLoc()),
        mlir::ValueRange{
            ll::AddressOfOp::create(b, Text(name, op->getLoc())), number(name.size(), 32),
            number((is_range ? TraceRecord::kRange : 0) | (has_payload ? TraceRecord::kPayload : 0),
                   32),
            is_range ? op->getOperand(0) : number(0, 64), payload});
    op->erase();
  }

 private:
  ll::LLVMFuncOp Recorder(mlir::Location place) {
    if (symbols_.lookup(kRecorder) == nullptr) {
      // A string of MLIR's cannot span lines.
      std::string source = kRecorderSource;
      std::ranges::replace(source, '\n', ' ');
      auto parsed = mlir::parseSourceString<mlir::ModuleOp>(source, place.getContext());
      parsed->walk([&](mlir::Operation* op) { op->setLoc(place); });
      for (mlir::Operation& op : *parsed->getBody()) symbols_.insert(op.clone());
    }
    return symbols_.lookup<ll::LLVMFuncOp>(kRecorder);
  }

  ll::GlobalOp Text(mlir::StringAttr text, mlir::Location place) {
    ll::GlobalOp& global = texts_[text];
    if (global) return global;
    mlir::OpBuilder builder(place.getContext());
    const std::string bytes = text.str() + '\0';
    global = ll::GlobalOp::create(builder, place,
                                  ll::LLVMArrayType::get(builder.getI8Type(), bytes.size()),
                                  /*isConstant=*/true, ll::Linkage::Internal,
                                  "__cubinet_trace_name", builder.getStringAttr(bytes));
    symbols_.insert(global);
    return global;
  }

  mlir::SymbolTable symbols_;
  llvm::DenseMap<mlir::StringAttr, ll::GlobalOp> texts_;
};

void Remove(mlir::Operation* op) {
  mlir::OpBuilder builder(op);
  if (op->getNumResults() != 0)
    op->replaceAllUsesWith(arith::ConstantIntOp::create(builder, op->getLoc(), 0, 64));
  op->erase();
}

}  // namespace

bool LowerTrace(mlir::ModuleOp module, const CodeSettings& settings) {
  for (mlir::Operation& device : *module.getBody()) {
    llvm::SmallVector<mlir::Operation*> marks;
    device.walk([&](mlir::Operation* op) {
      if (KindOf(op)) marks.push_back(op);
    });
    Lowering lowering(&device);
    for (mlir::Operation* op : marks) {
      if (!IsWellFormed(op)) {
        op->emitError()
            << "'" << op->getName()
            << R"(' is malformed; write %t = "cubinet.trace.begin"() : () -> i64, "cubinet.trace.end"(%t) {name = "load"} : (i64) -> () )"
            << R"(or "cubinet.trace.mark"() {name = "done"} : () -> (). The last two may take one more integer, and a name has up to )"
            << kMaxTraceNameBytes << " bytes";
        return false;
      }
      if (settings.trace) {
        lowering.Lower(op);
      } else {
        Remove(op);
      }
    }
  }
  return true;
}

}  // namespace cubinet
