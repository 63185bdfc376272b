#include <llvm/AsmParser/Parser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/DebugInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/TargetSelect.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/IPO/Internalize.h>
#include <unistd.h>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"
#include "base/text.h"
#include "compiler/llvm/float_mode.h"
#include "compiler/llvm/stages.h"
#include "compiler/worker/wire.h"

namespace cubinet {
namespace {

using ModulePointer = std::unique_ptr<llvm::Module>;

llvm::Triple GpuTriple() { return llvm::Triple("nvptx64-nvidia-cuda"); }

struct Messages {
  std::string input;
  std::string log;
  bool failed = false;
};

void OnDiagnostic(const llvm::DiagnosticInfo* info, void* context) {
  auto& messages = *static_cast<Messages*>(context);
  if (info->getSeverity() == llvm::DS_Remark) return;
  messages.failed = messages.failed || info->getSeverity() == llvm::DS_Error;
  llvm::raw_string_ostream log(messages.log);
  llvm::DiagnosticPrinterRawOStream printer(log);
  log << messages.input << ": "
      << llvm::LLVMContext::getDiagnosticMessagePrefix(info->getSeverity()) << ": ";
  info->print(printer);
  log << "\n";
}

// This is how the back end says that the target has no instruction for something.
void OnFatalError(void* context, const char* reason, bool /*crash_report*/) {
  llvm::errs() << static_cast<Messages*>(context)->input
               << ": error: LLVM cannot compile this for the target: " << reason << "\n";
  _exit(kExitRefused);
}

// Front ends that keep shared-memory pointers in 32 bits, as Triton does, say so in their layout.
bool HasShortPointers(llvm::StringRef layout) { return layout.contains("p3:32"); }

absl::StatusOr<ModulePointer> Parse(const File& input, llvm::LLVMContext& context) {
  std::string source = *input.content;
  const auto* start = reinterpret_cast<const unsigned char*>(source.data());
  if (source.size() < 4 || !llvm::isBitcode(start, start + source.size())) {
    CUBINET_ASSIGN_OR_RETURN(source, CleanText(input.path, source));
  }
  // The parser needs the layout already, for the alignments that the text leaves out.
  const llvm::ParserCallbacks callbacks([](llvm::StringRef, llvm::StringRef layout) {
    return GpuTriple().computeDataLayout(HasShortPointers(layout) ? "shortptr" : "");
  });
  llvm::SMDiagnostic error;
  ModulePointer module = llvm::parseIR({source, input.path}, error, context, callbacks);
  std::string reason;
  llvm::raw_string_ostream stream(reason);
  if (module == nullptr) {
    error.print(nullptr, stream, /*ShowColors=*/false);
    return Rejected(reason);
  }
  const llvm::Triple& triple = module->getTargetTriple();
  if (!triple.empty() && triple.getArch() != llvm::Triple::nvptx64) {
    return Rejected(input.path, ": error: this IR is for ", triple.str(), ", not for nvptx64");
  }
  module->setTargetTriple(GpuTriple());
  if (llvm::verifyModule(*module, &stream)) return Rejected(input.path, ": error: ", reason);
  return module;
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
                                    const CodeSettings& settings) {
  llvm::SmallString<0> text;
  llvm::raw_svector_ostream stream(text);
  llvm::legacy::PassManager passes;
  if (machine.addPassesToEmitFile(passes, stream, nullptr, llvm::CodeGenFileType::AssemblyFile)) {
    return absl::InternalError("LLVM cannot write PTX");
  }
  passes.run(module);
  // LLVM marks PTX with line tables as debug code, which ptxas would not optimise.
  const std::string directive = "\n.target " + settings.target.Name();
  if (settings.debug) return std::string(text);
  return absl::StrReplaceAll(std::string(text), {{directive + ", debug", directive}});
}

}  // namespace

void PrepareLlvm() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
}

absl::StatusOr<JobResult> RunLlvm(const Job& job) {
  const CodeSettings settings(job.arguments);
  Messages messages{.input = job.inputs[0].path};
  const llvm::ScopedFatalErrorHandler on_fatal(OnFatalError, &messages);
  llvm::LLVMContext context;
  context.setDiagnosticHandlerCallBack(OnDiagnostic, &messages);

  CUBINET_ASSIGN_OR_RETURN(const ModulePointer module, Parse(job.inputs[0], context));
  CUBINET_ASSIGN_OR_RETURN(const auto machine, CreateMachine(settings, *module));
  if (!settings.debug && !settings.line_info) {
    llvm::StripDebugInfo(*module);
  } else if (module->debug_compile_units().empty()) {
    absl::StrAppend(&messages.log, messages.input,
                    ": warning: the IR has no debug locations, so there will be no line info\n");
  }
  for (llvm::Function& function : *module) {
    // The request decides the target.
    function.removeFnAttr("target-cpu");
    function.removeFnAttr("target-features");
  }

  JobResult result;
  if (settings.emit == "llvm") {
    llvm::raw_string_ostream stream(result.output);
    module->print(stream, nullptr);
  } else {
    CallLibdevice(*module, settings);
    CUBINET_RETURN_IF_ERROR(LinkLibdevice(*module, job.inputs[1]));
    ApplyFloatMode(*module, settings);
    Optimize(*module, *machine, settings.optimization);
    CUBINET_ASSIGN_OR_RETURN(result.output, EmitPtx(*module, *machine, settings));
  }
  result.accepted = !messages.failed;
  result.log = messages.log;
  return result;
}

}  // namespace cubinet
