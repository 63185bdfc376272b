// Where the NVVM IR specification has one intrinsic with a mode as an argument, LLVM has one for
// each mode. The mode is often a constant only after inlining, so each becomes a function that
// switches on it.

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/Module.h>
#include <llvm/Support/Regex.h>

#include <map>

#include "compiler/llvm_ir/rewrites.h"

namespace cubinet {
namespace {

using Builder = llvm::IRBuilder<>;
using llvm::Value;

struct Translation {
  // LLVM's name for each mode, without "llvm.nvvm.". With no mode there is one, under 0.
  std::map<uint32_t, std::string> by_mode;
  std::optional<unsigned> mode_argument;
  // One that must be 0, and that LLVM's intrinsic lacks.
  std::optional<unsigned> zero_argument;
};

// Warp-level matrix operations.
std::optional<Translation> TranslationOfHmma(llvm::StringRef name) {
  llvm::SmallVector<llvm::StringRef> parts;
  const std::string shape = "^hmma\\.(m[0-9]+n[0-9]+k16)\\.";
  if (llvm::Regex(shape + "mma(\\.f[0-9]+\\.f[0-9]+)$").match(name, &parts)) {
    const auto with = [&](const char* layouts) {
      return ("wmma." + parts[1] + ".mma." + layouts + parts[2]).str();
    };
    return Translation{
        {{0, with("row.row")}, {1, with("row.col")}, {2, with("col.row")}, {3, with("col.col")}},
        0,
        1};
  }
  if (!llvm::Regex(shape + "(ld\\.[abc]|st\\.c)(\\.f16|\\.f32)?(\\.p.*)?$").match(name, &parts))
    return std::nullopt;
  const std::string access = parts[2] == "st.c" ? "store.d" : "load." + parts[2].take_back().str();
  const llvm::StringRef type = parts[3].empty() ? ".f16" : parts[3];
  const auto with = [&](const char* layout) {
    return ("wmma." + parts[1] + "." + access + "." + layout + ".stride" + type).str();
  };
  return Translation{{{0, with("row")}, {1, with("col")}}, 2};
}

std::optional<Translation> TranslationOf(llvm::StringRef name) {
  if (name == "shfl.sync.i32") {
    return Translation{{{0, "shfl.sync.idx.i32p"},
                        {1, "shfl.sync.up.i32p"},
                        {2, "shfl.sync.down.i32p"},
                        {3, "shfl.sync.bfly.i32p"}},
                       1};
  }
  if (name == "vote.sync") {
    return Translation{
        {{0, "vote.all.sync"}, {1, "vote.any.sync"}, {2, "vote.uni.sync"}, {3, "vote.ballot.sync"}},
        1};
  }
  if (name == "membar") {
    return Translation{
        {{0, "membar.gl"}, {1, "membar.cta"}, {2, "membar.sys"}, {4, "fence.sc.cluster"}}, 0};
  }
  if (name == "cluster.barrier") {
    return Translation{{{0, "barrier.cluster.arrive"},
                        {1, "barrier.cluster.wait"},
                        {16, "barrier.cluster.arrive.relaxed"}},
                       0};
  }
  if (name == "match.all.sync.i32" || name == "match.all.sync.i64")
    return Translation{{{0, name.str() + "p"}}};
  if (name == "isspacep.cluster_shared" || name == "isspacep.cluster.shared")
    return Translation{{{0, "isspacep.shared.cluster"}}};
  return TranslationOfHmma(name);
}

// libNVVM has an i32 where LLVM has two halves. Null if the types differ in more than that.
Value* Reinterpret(Builder& b, Value* value, llvm::Type* type) {
  return llvm::CastInst::isBitCastable(value->getType(), type) ? b.CreateBitCast(value, type)
                                                               : nullptr;
}

// Null if the arguments do not fit.
Value* CallIntrinsic(Builder& b, const std::string& name, llvm::SmallVector<Value*> arguments) {
  const llvm::Intrinsic::ID id = llvm::Intrinsic::lookupIntrinsicID("llvm.nvvm." + name);
  if (id == llvm::Intrinsic::not_intrinsic) return nullptr;
  llvm::SmallVector<llvm::Type*> overloads;
  // These are the loads and stores of matrices. LLVM has their stride last.
  if (llvm::Intrinsic::isOverloaded(id)) {
    if (arguments.size() < 2 || !arguments[0]->getType()->isPointerTy()) return nullptr;
    overloads.push_back(arguments[0]->getType());
    std::rotate(arguments.begin() + 1, arguments.begin() + 2, arguments.end());
  }
  llvm::Function* intrinsic =
      llvm::Intrinsic::getOrInsertDeclaration(b.GetInsertBlock()->getModule(), id, overloads);
  if (arguments.size() != intrinsic->arg_size()) return nullptr;
  for (auto [argument, parameter] : llvm::zip(arguments, intrinsic->args())) {
    argument = Reinterpret(b, argument, parameter.getType());
    if (argument == nullptr) return nullptr;
  }
  return b.CreateCall(intrinsic, arguments);
}

// False if `value` does not fit the function's type.
bool Return(Builder& b, Value* value) {
  llvm::Type* type = b.getCurrentFunctionReturnType();
  if (value->getType() == type) {
    if (type->isVoidTy()) {
      b.CreateRetVoid();
    } else {
      b.CreateRet(value);
    }
    return true;
  }
  auto* wanted = llvm::dyn_cast<llvm::StructType>(type);
  if (wanted == nullptr) return false;
  Value* result = llvm::Constant::getNullValue(wanted);
  if (auto* given = llvm::dyn_cast<llvm::StructType>(value->getType())) {
    if (given->getNumElements() != wanted->getNumElements()) return false;
    for (unsigned i = 0; i < wanted->getNumElements(); ++i) {
      Value* field = Reinterpret(b, b.CreateExtractValue(value, i), wanted->getElementType(i));
      if (field == nullptr) return false;
      result = b.CreateInsertValue(result, field, i);
    }
  } else {
    // A vote fills the field that has the type of its answer.
    const auto* field = llvm::find(wanted->elements(), value->getType());
    if (field == wanted->element_end()) return false;
    result = b.CreateInsertValue(result, value, field - wanted->element_begin());
  }
  b.CreateRet(result);
  return true;
}

bool Define(llvm::Function& function, const Translation& translation) {
  llvm::LLVMContext& context = function.getContext();
  Builder b(llvm::BasicBlock::Create(context, "", &function));
  Value* mode = b.getInt32(0);
  llvm::SmallVector<Value*> arguments;
  for (llvm::Argument& argument : function.args()) {
    if (argument.getArgNo() == translation.mode_argument) {
      mode = &argument;
    } else if (argument.getArgNo() != translation.zero_argument) {
      arguments.push_back(&argument);
    }
  }
  if (mode->getType() != b.getInt32Ty() ||
      (translation.mode_argument && llvm::isa<llvm::Constant>(mode)))
    return false;

  llvm::BasicBlock* unknown_mode = llvm::BasicBlock::Create(context, "", &function);
  llvm::SwitchInst* choice = b.CreateSwitch(mode, unknown_mode);
  b.SetInsertPoint(unknown_mode);
  b.CreateIntrinsic(llvm::Intrinsic::trap, {});
  b.CreateUnreachable();
  for (const auto& [number, name] : translation.by_mode) {
    b.SetInsertPoint(llvm::BasicBlock::Create(context, "", &function));
    choice->addCase(b.getInt32(number), b.GetInsertBlock());
    Value* result = CallIntrinsic(b, name, arguments);
    if (result == nullptr || !Return(b, result)) return false;
  }
  return true;
}

// LLVM has no intrinsic for this.
bool DefineGridConstantQuery(llvm::Function& function) {
  Builder b(llvm::BasicBlock::Create(function.getContext(), "", &function));
  if (function.getFunctionType() != llvm::FunctionType::get(b.getInt1Ty(), {b.getPtrTy()}, false))
    return false;
  llvm::InlineAsm* query = llvm::InlineAsm::get(
      function.getFunctionType(), "isspacep.param $0, $1;", "=b,l", /*hasSideEffects=*/false);
  b.CreateRet(b.CreateCall(query, {function.getArg(0)}));
  return true;
}

bool HasKnownMode(const llvm::CallBase& call, const Translation& translation) {
  if (translation.zero_argument) {
    const auto* zero =
        llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(*translation.zero_argument));
    if (zero == nullptr || !zero->isZero()) return false;
  }
  if (!translation.mode_argument) return true;
  const auto* mode =
      llvm::dyn_cast<llvm::ConstantInt>(call.getArgOperand(*translation.mode_argument));
  return mode == nullptr || translation.by_mode.contains(mode->getZExtValue());
}

void Translate(llvm::Function& declaration) {
  llvm::StringRef name = declaration.getName();
  if (!name.consume_front("llvm.nvvm.") || declaration.getIntrinsicID() != 0) return;
  const bool asks_grid_constant = name == "isspacep.grid_const" || name == "isspacep.grid.const";
  const std::optional<Translation> translation = TranslationOf(name);
  if (!translation && !asks_grid_constant) return;

  llvm::Function* function =
      llvm::Function::Create(declaration.getFunctionType(), llvm::GlobalValue::InternalLinkage,
                             "libnvvm." + name, declaration.getParent());
  function->addFnAttr(llvm::Attribute::AlwaysInline);
  function->setConvergent();
  const bool defined =
      translation ? Define(*function, *translation) : DefineGridConstantQuery(*function);
  if (!defined) {
    function->eraseFromParent();
    return;
  }
  declaration.replaceUsesWithIf(function, [&](llvm::Use& use) {
    const auto* call = llvm::dyn_cast<llvm::CallBase>(use.getUser());
    return call != nullptr && call->getCalledFunction() == &declaration &&
           (!translation || HasKnownMode(*call, *translation));
  });
  if (function->use_empty()) function->eraseFromParent();
}

}  // namespace

void DefineLibnvvmIntrinsics(llvm::Module& module) {
  // The list is copied, since Translate() adds functions to the module.
  for (llvm::Function* function : llvm::to_vector(llvm::make_pointer_range(module)))
    Translate(*function);
}

}  // namespace cubinet
