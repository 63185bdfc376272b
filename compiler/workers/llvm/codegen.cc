#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/CodeGen/MachineModuleInfo.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/Internalize.h>
#include <unistd.h>

#include "absl/strings/str_replace.h"
#include "compiler/llvm_ir/packed_adds.h"
#include "compiler/llvm_ir/parse.h"
#include "compiler/llvm_ir/refusals.h"
#include "compiler/llvm_ir/rewrites.h"
#include "compiler/workers/llvm/float_mode.h"
#include "compiler/workers/llvm/stages.h"
#include "compiler/workers/wire.h"
#include "core/base/status.h"

namespace cubinet {
namespace {

// What LLVM's handlers of errors need to know, and what they have heard.
struct Messages {
  const File& input;
  Target target;
  // Set while the back end runs.
  const llvm::MachineModuleInfo* back_end = nullptr;
  std::string log;
  bool failed = false;
};

void OnDiagnostic(const llvm::DiagnosticInfo* info, void* context) {
  auto& messages = *static_cast<Messages*>(context);
  if (info->getSeverity() == llvm::DS_Remark) return;
  messages.failed = messages.failed || info->getSeverity() == llvm::DS_Error;
  llvm::raw_string_ostream log(messages.log);
  llvm::DiagnosticPrinterRawOStream printer(log);
  log << messages.input.path << ": "
      << llvm::LLVMContext::getDiagnosticMessagePrefix(info->getSeverity()) << ": ";
  info->print(printer);
  log << "\n";
}

// Null if the back end has not begun with any.
const llvm::Function* FunctionAtWork(const llvm::MachineModuleInfo* back_end) {
  if (back_end == nullptr || back_end->getModule() == nullptr) return nullptr;
  for (const llvm::Function& function : llvm::reverse(*back_end->getModule())) {
    if (back_end->getMachineFunction(function) != nullptr) return &function;
  }
  return nullptr;
}

// This is how the back end says that the target has no instruction for something.
void OnFatalError(void* context, const char* reason, bool /*crash_report*/) {
  const auto& messages = *static_cast<Messages*>(context);
  const Refusal refusal =
      ExplainFatalError(reason, FunctionAtWork(messages.back_end), messages.target);
  // The parser may be what gave up, and Report() would run it again.
  if (messages.back_end == nullptr) {
    llvm::errs() << messages.input.path << ": error: " << refusal.message << "\n";
  } else {
    llvm::errs() << Report({refusal}, messages.input);
  }
  _exit(kExitRefused);
}

// Only clang says which functions may hold a barrier or a shuffle, and LLVM would copy a call of
// any other into branches that split a warp. The optimiser takes the mark from those that hold
// none.
void MarkConvergent(llvm::Module& module, bool for_libnvvm) {
  for (llvm::Function& function : module) {
    if (!function.isIntrinsic() && !function.getName().starts_with("__nv"))
      function.setConvergent();
    if (!for_libnvvm) continue;
    for (llvm::Instruction& instruction : llvm::instructions(function)) {
      auto* call = llvm::dyn_cast<llvm::CallInst>(&instruction);
      if (call != nullptr && call->isInlineAsm() && call->mayHaveSideEffects())
        call->setConvergent();
    }
  }
}

absl::StatusOr<std::unique_ptr<llvm::TargetMachine>> CreateMachine(const CodeSettings& settings,
                                                                   const llvm::Module& module) {
  std::string error;
  const llvm::Target* target = llvm::TargetRegistry::lookupTarget(GpuTriple(), error);
  if (target == nullptr) return absl::InternalError(error);
  const std::unique_ptr<llvm::MCSubtargetInfo> known(
      target->createMCSubtargetInfo(GpuTriple(), "", ""));
  if (!known->isCPUStringValid(settings.target.Name())) {
    return Rejected("error: LLVM " LLVM_VERSION_STRING " cannot compile for ",
                    settings.target.Name());
  }
  int version = 0;
  for (const llvm::SubtargetFeatureKV& feature : known->getAllProcessorFeatures()) {
    llvm::StringRef name = feature.Key;
    int offered = 0;
    if (name.consume_front("ptx") && !name.getAsInteger(10, offered) &&
        offered <= settings.ptx_version) {
      version = std::max(version, offered);
    }
  }
  if (HasShortPointers(module.getDataLayoutStr())) SetLlvmOption("nvptx-short-ptr", "true");
  return std::unique_ptr<llvm::TargetMachine>(target->createTargetMachine(
      GpuTriple(), settings.target.Name(), absl::StrCat("+ptx", version), llvm::TargetOptions(),
      std::nullopt, std::nullopt, static_cast<llvm::CodeGenOptLevel>(settings.optimization)));
}

absl::Status LinkLibdevice(llvm::Module& module, const File& bitcode) {
  if (llvm::none_of(module, [](const llvm::Function& function) {
        return function.isDeclaration() && function.getName().starts_with("__nv_");
      })) {
    return absl::OkStatus();
  }
  auto library = llvm::getLazyBitcodeModule({*bitcode.content, bitcode.path}, module.getContext());
  if (!library) return absl::InternalError(llvm::toString(library.takeError()));
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  const auto hide = [](llvm::Module& linked, const llvm::StringSet<>& added) {
    llvm::internalizeModule(
        linked, [&](const llvm::GlobalValue& value) { return !added.contains(value.getName()); });
  };
  if (llvm::Linker::linkModules(module, std::move(*library), llvm::Linker::LinkOnlyNeeded, hide)) {
    return Rejected("error: cannot link libdevice");
  }
  return absl::OkStatus();
}

void Optimize(llvm::Module& module, llvm::TargetMachine& machine, int level) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graph;
  llvm::ModuleAnalysisManager modules;
  llvm::PipelineTuningOptions tuning;
  tuning.SLPVectorization = level > 1;
  llvm::PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(call_graph);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, call_graph, modules);
  using Level = llvm::OptimizationLevel;
  const std::array levels = {Level::O0, Level::O1, Level::O2, Level::O3};
  builder.buildPerModuleDefaultPipeline(levels.at(level)).run(module, modules);
}

absl::StatusOr<std::string> EmitPtx(llvm::Module& module, llvm::TargetMachine& machine,
                                    const CodeSettings& settings, Messages& messages) {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  llvm::legacy::PassManager passes;
  // The pass manager owns it.
  auto* back_end = new llvm::MachineModuleInfoWrapperPass(&machine);
  if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile,
                                  /*DisableVerify=*/true, back_end)) {
    return absl::InternalError("LLVM cannot write PTX");
  }
  messages.back_end = &back_end->getMMI();
  passes.run(module);
  messages.back_end = nullptr;
  // LLVM marks PTX with line tables as debug code, which ptxas would not optimise.
  const std::string directive = "\n.target " + settings.target.Name();
  if (settings.debug) return std::string(text);
  return absl::StrReplaceAll(std::string(text), {{directive + ", debug", directive}});
}

absl::Status Refuse(const std::vector<Refusal>& refusals, const File& input) {
  return refusals.empty() ? absl::OkStatus() : Rejected(Report(refusals, input));
}

absl::StatusOr<std::string> Compile(llvm::Module& module, llvm::TargetMachine& machine,
                                    const File& libdevice, const CodeSettings& settings,
                                    Messages& messages) {
  DefineLibnvvmIntrinsics(module);
  LowerRoundingModes(module);
  CallLibdevice(module, settings);
  ExpandConversions(module, settings);
  CUBINET_RETURN_IF_ERROR(LinkLibdevice(module, libdevice));
  CUBINET_RETURN_IF_ERROR(Refuse(FindMistypedCalls(module), messages.input));
  ApplyFloatMode(module, settings);
  Optimize(module, machine, settings.optimization);
  ExpandIncompleteIntrinsics(module);
  ExpandOneBitConversions(module);
  CUBINET_RETURN_IF_ERROR(Refuse(FindUnsupported(module, settings.target), messages.input));
  WidenOddIntegers(module);
  for (const Renaming& kernel : SpellNamesForPtx(module))
    absl::StrAppend(&messages.log, messages.input.path, ": note: ", NoteOn(kernel), "\n");
  CUBINET_ASSIGN_OR_RETURN(const std::string ptx, EmitPtx(module, machine, settings, messages));
  return SplitPackedAdds(ptx);
}

}  // namespace

void PrepareLlvm() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

absl::StatusOr<JobResult> RunLlvm(const Job& job) {
  const CodeSettings settings = CodeSettings::FromArguments(job.arguments);
  Messages messages{.input = job.inputs[0], .target = settings.target};
  const llvm::ScopedFatalErrorHandler on_fatal(OnFatalError, &messages);
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(OnDiagnostic, &messages);

  const absl::StatusOr<ParsedModule> parsed = ParseAndLink(job.inputs[0], context);
  if (!parsed.ok()) return Rejected(messages.log, parsed.status().message());
  llvm::Module* module = parsed->module.get();
  CUBINET_ASSIGN_OR_RETURN(const auto machine, CreateMachine(settings, *module));
  if (!settings.debug && !settings.line_info) {
    llvm::StripDebugInfo(*module);
  } else if (module->debug_compile_units().empty()) {
    absl::StrAppend(&messages.log, messages.input.path,
                    ": warning: the IR has no debug locations, so there will be no line info\n");
  }
  for (llvm::Function& function : *module) {
    // The request decides the target.
    function.removeFnAttr("target-cpu");
    function.removeFnAttr("target-features");
  }

  // Here, so that the IR which we emit keeps the meaning without libNVVM's layout.
  MarkConvergent(*module, parsed->for_libnvvm);
  if (parsed->for_libnvvm && !settings.no_fma) AllowFusing(*module, true);

  JobResult result;
  if (settings.emit == Format::kLlvm) {
    llvm::raw_string_ostream stream(result.output);
    module->print(stream, nullptr);
  } else {
    CUBINET_ASSIGN_OR_RETURN(result.output,
                             Compile(*module, *machine, job.inputs[1], settings, messages));
  }
  result.accepted = !messages.failed;
  result.log = messages.log;
  return result;
}

}  // namespace cubinet
