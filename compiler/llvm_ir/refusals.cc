#include "compiler/llvm_ir/refusals.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Config/llvm-config.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Support/Regex.h>

#include <map>
#include <set>

#include "absl/strings/str_cat.h"
#include "compiler/llvm_ir/elementwise.h"
#include "compiler/llvm_ir/parse.h"

namespace cubinet {
namespace {

constexpr unsigned kConstantAddressSpace = 4;
constexpr int kFirstWithWideAtomics = 90;

std::string Text(const llvm::Type* type) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  type->print(stream, /*IsForDebug=*/false, /*NoDetails=*/true);
  return text;
}

// Also where the call's type is not the function's.
const llvm::Function* CalleeOf(const llvm::Instruction& instruction) {
  const auto* call = llvm::dyn_cast<llvm::CallBase>(&instruction);
  return call != nullptr ? llvm::dyn_cast<llvm::Function>(call->getCalledOperand()) : nullptr;
}

llvm::SmallVector<llvm::Type*> TypesOf(const llvm::Instruction& instruction) {
  llvm::SmallVector<llvm::Type*> types = {instruction.getType()};
  for (const llvm::Value* operand : instruction.operand_values())
    types.push_back(operand->getType());
  return types;
}

// What an instruction is known by after optimisation has copied it.
std::string OperationOf(const llvm::Instruction& instruction) {
  if (const llvm::Function* callee = CalleeOf(instruction)) return callee->getName().str();
  std::string operation = instruction.getOpcodeName();
  for (const llvm::Type* type : TypesOf(instruction)) operation += " " + Text(type);
  return operation;
}

// The functions below give the empty string if there is no obstacle.

std::string ObstacleOfCall(const llvm::Function& callee) {
  const llvm::StringRef name = callee.getName();
  const std::string quoted = "'" + name.str() + "'";
  const auto starts_as = [&](std::initializer_list<llvm::StringRef> starts) {
    return llvm::any_of(starts, [&](llvm::StringRef start) { return name.starts_with(start); });
  };
  if (callee.getCallingConv() == llvm::CallingConv::PTX_Kernel)
    return "the kernel " + quoted + " can only be launched, not called";
  if (!callee.isIntrinsic()) return "";
  if (callee.getIntrinsicID() == llvm::Intrinsic::not_intrinsic) {
    return absl::StrCat(quoted, " with these arguments is no intrinsic of LLVM ",
                        LLVM_VERSION_MAJOR, " or of the NVVM IR specification");
  }
  if (callee.isTargetIntrinsic() && !name.starts_with("llvm.nvvm."))
    return quoted + " is for another kind of processor";
  if (starts_as({"llvm.nvvm.shfl.", "llvm.nvvm.vote."}) && !name.contains(".sync"))
    return "no GPU since sm_70 has " + quoted + "; use its .sync form";
  if (starts_as({"llvm.experimental.constrained."})) {
    return quoted + " can only round to nearest even here; llvm.nvvm.add.rz.f and its like " +
           "round in other ways";
  }
  if (starts_as({"llvm.clear_cache", "llvm.fptrunc.round", "llvm.get.fp", "llvm.matrix.",
                 "llvm.reset.fp", "llvm.set.fp", "llvm.set.rounding", "llvm.sponentry",
                 "llvm.stackguard", "llvm.vscale"}) ||
      (starts_as({"llvm.sdiv.fix", "llvm.udiv.fix"}) &&
       callee.getReturnType()->getScalarSizeInBits() > 32))
    return "nothing lowers " + quoted + " for NVIDIA GPUs";
  return "";
}

bool ComputesWithFloats(const llvm::Instruction& instruction) {
  if (const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction)) {
    const llvm::Intrinsic::ID id = call->getIntrinsicID();
    return !call->mayReadOrWriteMemory() && id != llvm::Intrinsic::fabs &&
           id != llvm::Intrinsic::copysign && id != llvm::Intrinsic::is_fpclass;
  }
  return llvm::isa<llvm::BinaryOperator, llvm::FCmpInst, llvm::CastInst>(instruction) &&
         !llvm::isa<llvm::BitCastInst>(instruction);
}

std::string ObstacleOfTypes(const llvm::Instruction& instruction) {
  for (llvm::Type* type : TypesOf(instruction)) {
    if (type->isScalableTy()) return "NVIDIA GPUs have no scalable vectors, such as " + Text(type);
    if (!type->isFPOrFPVectorTy() || IsGpuFloat(type)) continue;
    if (type->getScalarType()->isX86_FP80Ty() || ComputesWithFloats(instruction)) {
      return "nothing computes with " + Text(type->getScalarType()) +
             " on NVIDIA GPUs; use half, bfloat, float or double";
    }
  }
  return "";
}

std::string ObstacleOfAccess(const llvm::Instruction& instruction, const Target& target) {
  const auto* store = llvm::dyn_cast<llvm::StoreInst>(&instruction);
  if (store != nullptr && store->getPointerAddressSpace() == kConstantAddressSpace)
    return "constant memory, which is address space 4, cannot be written";
  if (!instruction.isAtomic() || instruction.getAccessType() == nullptr) return "";
  const uint64_t bits = instruction.getDataLayout().getTypeSizeInBits(instruction.getAccessType());
  const uint64_t most = target.number() >= kFirstWithWideAtomics ? 128 : 64;
  if (bits <= most) return "";
  return absl::StrCat("this atomic access has ", bits, " bits, and ", target.Name(),
                      " allows at most ", most);
}

std::string ObstacleOf(const llvm::Instruction& instruction, const Target& target) {
  if (llvm::isa<llvm::IndirectBrInst, llvm::CallBrInst>(instruction))
    return absl::StrCat("nothing lowers '", instruction.getOpcodeName(), "' for NVIDIA GPUs");
  std::string obstacle = ObstacleOfTypes(instruction);
  if (!obstacle.empty()) return obstacle;
  const llvm::Function* callee = CalleeOf(instruction);
  return callee != nullptr ? ObstacleOfCall(*callee) : ObstacleOfAccess(instruction, target);
}

std::string ObstacleOfParameters(const llvm::Function& function) {
  if (function.isIntrinsic() || (function.isDeclaration() && function.use_empty())) return "";
  for (const llvm::Argument& parameter : function.args()) {
    const llvm::Type* type =
        parameter.hasByValAttr() ? parameter.getParamByValType() : parameter.getType();
    if (type->isEmptyTy() || type->isScalableTy() || type->getScalarType()->isX86_FP80Ty() ||
        !type->isSized()) {
      return absl::StrCat("PTX has no type for parameter ", parameter.getArgNo(), " of '",
                          function.getName().str(), "', which is ", Text(type));
    }
  }
  return "";
}

// ptxas refuses a zero, and divides by zero where a product overflows 32 bits.
std::string ObstacleOfLaunchBounds(const llvm::Function& function) {
  for (const char* name : {"nvvm.maxntid", "nvvm.reqntid", "nvvm.minctasm", "nvvm.maxnreg"}) {
    const llvm::StringRef text = function.getFnAttribute(name).getValueAsString();
    if (text.empty()) continue;
    uint64_t product = 1;
    for (const llvm::StringRef part : llvm::split(text, ',')) {
      uint64_t number = 0;
      const bool is_malformed = part.trim().getAsInteger(0, number);
      product = is_malformed ? 0 : llvm::SaturatingMultiply(product, number);
    }
    if (product == 0 || product > INT32_MAX) {
      return absl::StrCat(name, " of '", function.getName().str(), "' is ", text.str(),
                          "; it must be positive, and in all under 2^31");
    }
  }
  return "";
}

std::string ObstacleOfVariable(const llvm::GlobalVariable& variable) {
  if (llvm::is_contained({0U, 1U, 3U, kConstantAddressSpace}, variable.getAddressSpace()))
    return "";
  return absl::StrCat("the variable '", variable.getName().str(), "' is in address space ",
                      variable.getAddressSpace(), "; use 1 (global), 3 (shared) or 4 (constant)");
}

// A call passes only bits, so a float may stand for an i32.
bool Fits(const llvm::CallBase& call, const llvm::Function& callee) {
  const auto same_size = [&](llvm::Type* given, llvm::Type* wanted) {
    const llvm::DataLayout& layout = call.getDataLayout();
    return given->isSized() && wanted->isSized() &&
           layout.getTypeSizeInBits(given) == layout.getTypeSizeInBits(wanted);
  };
  return llvm::equal(call.getFunctionType()->params(), callee.getFunctionType()->params(),
                     same_size) &&
         (call.use_empty() || same_size(call.getType(), callee.getReturnType()));
}

// Where each function is in the source, and the first of each operation: in each function, and in
// the whole file. Optimisation has changed the module by the time something is refused, so this
// parses the input again and matches by name.
class Places {
 public:
  explicit Places(const File& input) {
    llvm::LLVMContext context;
    // The first parse has reported what there is to say.
    context.setDiagnosticHandlerCallBack([](const llvm::DiagnosticInfo*, void*) {});
    const auto modules = ParseModules(input, context, /*with_places=*/true);
    if (!modules.ok()) return;
    for (const ParsedModule& parsed : *modules) {
      for (const llvm::Function& function : *parsed.module) Add(function, parsed);
    }
  }

  // ":LINE:COLUMN", or empty.
  std::string Of(const Refusal& refusal) const {
    // Inlining may have brought the operation from another function.
    for (const Key& key : {Key(refusal.function, refusal.operation), Key("", refusal.operation),
                           Key(refusal.function, "")}) {
      if (const auto found = places_.find(key); found != places_.end()) return found->second;
    }
    return "";
  }

 private:
  // A function's name and an operation.
  using Key = std::pair<std::string, std::string>;

  void Add(const llvm::Function& function, const ParsedModule& parsed) {
    const auto add = [&](const Key& key, const std::optional<llvm::FileLocRange>& range) {
      if (!range || key == Key()) return;
      places_.emplace(key, absl::StrCat(":", parsed.lines_before + range->Start.Line + 1, ":",
                                        range->Start.Col + 1));
    };
    const std::string name = function.getName().str();
    add({name, ""}, parsed.places->getFunctionLocation(&function));
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      const auto range = parsed.places->getInstructionLocation(&instruction);
      const std::string operation = OperationOf(instruction);
      add({name, operation}, range);
      add({"", operation}, range);
    }
  }

  std::map<Key, std::string> places_;
};

}  // namespace

std::vector<Refusal> FindMistypedCalls(const llvm::Module& module) {
  std::vector<Refusal> refusals;
  for (const llvm::Function& callee : module) {
    if (callee.isDeclaration() || !callee.getName().starts_with("__nv_")) continue;
    for (const llvm::User* user : callee.users()) {
      const auto* call = llvm::dyn_cast<llvm::CallBase>(user);
      if (call == nullptr || call->getCalledOperand() != &callee || Fits(*call, callee)) continue;
      const std::string name = callee.getName().str();
      refusals.push_back({absl::StrCat("'", name, "' is called as ", Text(call->getFunctionType()),
                                       ", but it is ", Text(callee.getFunctionType())),
                          call->getFunction()->getName().str(), name});
    }
  }
  return refusals;
}

std::vector<Refusal> FindUnsupported(const llvm::Module& module, const Target& target) {
  std::vector<Refusal> refusals;
  for (const llvm::GlobalVariable& variable : module.globals()) {
    if (std::string obstacle = ObstacleOfVariable(variable); !obstacle.empty())
      refusals.push_back({std::move(obstacle)});
  }
  for (const llvm::Function& function : module) {
    const std::string name = function.getName().str();
    for (const auto check : {ObstacleOfParameters, ObstacleOfLaunchBounds}) {
      if (std::string obstacle = check(function); !obstacle.empty())
        refusals.push_back({std::move(obstacle), name});
    }
    // One line for each reason is enough for a function.
    std::set<std::string> said;
    for (const llvm::Instruction& instruction : llvm::instructions(function)) {
      std::string obstacle = ObstacleOf(instruction, target);
      if (!obstacle.empty() && said.insert(obstacle).second)
        refusals.push_back({std::move(obstacle), name, OperationOf(instruction)});
    }
  }
  return refusals;
}

Refusal ExplainFatalError(llvm::StringRef reason, const llvm::Function* function,
                          const Target& target) {
  Refusal refusal;
  if (function != nullptr) refusal.function = function->getName().str();
  llvm::StringRef line = reason.split('\n').first;
  if (line.consume_front("Cannot select: intrinsic %")) {
    refusal.message = absl::StrCat(target.Name(), " lacks '", line.str(),
                                   "' in this form, or the toolchain's PTX version does");
    if (function == nullptr) return refusal;
    // The call's name also has its types.
    for (const llvm::Instruction& instruction : llvm::instructions(*function)) {
      const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
      if (call != nullptr && llvm::Intrinsic::getBaseName(call->getIntrinsicID()) == line)
        refusal.operation = OperationOf(instruction);
    }
    return refusal;
  }
  // The first node of the dump is the one at fault, as in "0x55d0: f32 = fpow 0x55d1, 0x55d2".
  llvm::SmallVector<llvm::StringRef> node;
  std::string cause = line.str();
  if (line.starts_with("Cannot select")) {
    const bool named = llvm::Regex(" = ([A-Za-z0-9_.:]+)").match(line, &node);
    cause = absl::StrCat("it has no instruction for ", named ? node[1].str() : "an operation");
  }
  const std::string what = function != nullptr ? "'" + refusal.function + "'" : "this";
  refusal.message = absl::StrCat("LLVM cannot compile ", what, " for ", target.Name(), ": ", cause);
  return refusal;
}

std::string Report(const std::vector<Refusal>& refusals, const File& input) {
  const Places places(input);
  std::string text;
  std::set<std::string> said;
  for (const Refusal& refusal : refusals) {
    const std::string line =
        absl::StrCat(input.path, places.Of(refusal), ": error: ", refusal.message, "\n");
    if (said.insert(line).second) text += line;
  }
  return text;
}

}  // namespace cubinet
