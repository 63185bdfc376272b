#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/Module.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/TargetParser/Triple.h>
#include <mlir/Bytecode/BytecodeReader.h>
#include <mlir/IR/BuiltinOps.h>
#include <mlir/Parser/Parser.h>
#include <mlir/Pass/PassManager.h>
#include <mlir/Target/LLVMIR/Export.h>

#include "compiler/job/code_settings.h"
#include "compiler/llvm_ir/rewrites.h"
#include "compiler/mlir/analysis/attributes.h"
#include "compiler/mlir/analysis/ir_queries.h"
#include "compiler/mlir/passes/pipeline.h"
#include "compiler/workers/llvm/stages.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/dynamic_shared.h"

namespace cubinet {
namespace {

// The conversion framework's message also dumps the operation.
std::string InPlainWords(const std::string& message) {
  llvm::StringRef name = message;
  if (!name.consume_front("failed to legalize operation '")) return message;
  return absl::StrCat("nothing lowers '", name.split('\'').first.str(),
                      "' with these types for NVIDIA GPUs");
}

void Print(const mlir::Diagnostic& diagnostic, const std::string& input, std::string& log) {
  const auto place = diagnostic.getLocation()->findInstanceOf<mlir::FileLineColLoc>();
  const mlir::DiagnosticSeverity severity = diagnostic.getSeverity();
  const char* word = severity == mlir::DiagnosticSeverity::Warning ? "warning" : "note";
  absl::StrAppend(
      &log,
      place ? absl::StrCat(place.getFilename().str(), ":", place.getLine(), ":", place.getColumn())
            : input,
      ": ", severity == mlir::DiagnosticSeverity::Error ? "error" : word, ": ",
      InPlainWords(diagnostic.str()), "\n");
  for (const mlir::Diagnostic& note : diagnostic.getNotes()) Print(note, input, log);
}

bool Lower(mlir::ModuleOp module, const CodeSettings& settings) {
  mlir::PassManager passes(module.getContext());
  AddPipeline(passes, settings);
  return mlir::succeeded(passes.run(module));
}

// Gives each kernel its final name, and records its dynamic shared memory under that.
void NameKernels(mlir::ModuleOp module, llvm::Module& whole) {
  llvm::StringMap<Renaming> renamed;
  for (const Renaming& kernel : SpellNamesForPtx(whole)) renamed[kernel.from] = kernel;
  module.walk([&](mlir::Operation* kernel) {
    const auto symbol = kernel->getAttrOfType<mlir::StringAttr>("sym_name");
    if (!symbol || kernel->getName().getStringRef() != "llvm.func") return;
    std::string name = symbol.str();
    if (const auto found = renamed.find(name); found != renamed.end()) {
      kernel->emitRemark(NoteOn(found->second));
      name = found->second.to;
    }
    // In the module's own assembly, the size survives every later stage.
    const uint64_t bytes = NumberIn(kernel->getAttr(kDynamicSharedAttribute), 0);
    if (bytes != 0 && IsKernel(kernel))
      whole.appendModuleInlineAsm(DeclareDynamicShared(name, bytes));
  });
}

bool Translate(mlir::ModuleOp module, const std::string& name, llvm::raw_ostream& output) {
  llvm::LLVMContext context;
  llvm::Module whole(name, context);
  const llvm::Triple triple("nvptx64-nvidia-cuda");
  whole.setTargetTriple(triple);
  whole.setDataLayout(triple.computeDataLayout());
  for (mlir::Operation& device : *module.getBody()) {
    // Loads and stores that state no alignment take it from the layout.
    device.setAttr("llvm.data_layout",
                   mlir::StringAttr::get(module.getContext(), whole.getDataLayoutStr()));
    std::unique_ptr<llvm::Module> part = mlir::translateModuleToLLVMIR(&device, context, name);
    if (part == nullptr || llvm::Linker::linkModules(whole, std::move(part))) return false;
  }
  NameKernels(module, whole);
  whole.print(output, nullptr);
  return true;
}

}  // namespace

mlir::MLIRContext& PrepareMlir() {
  mlir::DialectRegistry registry;
  RegisterDialects(registry);
  static mlir::MLIRContext context(registry, mlir::MLIRContext::Threading::DISABLED);
  context.loadAllAvailableDialects();
  // Host code may use any dialect in generic form, since it is dropped. CheckLegality() judges the
  // rest.
  context.allowUnregisteredDialects();
  context.printOpOnDiagnostic(false);
  return context;
}

absl::StatusOr<JobResult> RunMlir(mlir::MLIRContext& context, const Job& job) {
  const CodeSettings settings = CodeSettings::FromArguments(job.arguments);
  const File& input = job.inputs[0];
  std::string source = *input.content;
  if (!mlir::isBytecode(llvm::MemoryBufferRef(source, input.path))) {
    CUBINET_ASSIGN_OR_RETURN(source, CleanText(input.path, source));
  }
  JobResult result;
  const mlir::ScopedDiagnosticHandler handler(&context, [&](const mlir::Diagnostic& diagnostic) {
    Print(diagnostic, input.path, result.log);
  });

  llvm::SourceMgr sources;
  sources.AddNewSourceBuffer(llvm::MemoryBuffer::getMemBufferCopy(source, input.path),
                             llvm::SMLoc());
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::parseSourceFile<mlir::ModuleOp>(sources, &context);
  if (!module || !Lower(*module, settings)) return result;

  llvm::raw_string_ostream output(result.output);
  result.accepted = settings.emit == Format::kMlir || Translate(*module, input.path, output);
  if (settings.emit == Format::kMlir) {
    module->print(output,
                  mlir::OpPrintingFlags().enableDebugInfo(settings.line_info || settings.debug));
  }
  return result;
}

}  // namespace cubinet
