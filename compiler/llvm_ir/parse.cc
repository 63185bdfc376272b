#include "compiler/llvm_ir/parse.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/Bitcode/BitcodeReader.h>
#include <llvm/IR/Constants.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Linker/Linker.h>
#include <llvm/Support/SourceMgr.h>

#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace cubinet {
namespace {

// A printed module starts with its name and states its triple, so the text is cut at each name that
// lies between two triples.
std::vector<llvm::StringRef> SplitModules(llvm::StringRef text) {
  std::vector<llvm::StringRef> parts;
  while (true) {
    const size_t next = text.find("\n; ModuleID = ", text.find("\ntarget triple"));
    if (next == llvm::StringRef::npos || text.find("\ntarget triple", next) == text.npos) break;
    parts.push_back(text.take_front(next + 1));
    text = text.drop_front(next + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string Describe(const llvm::SMDiagnostic& error, unsigned lines_before) {
  const llvm::SourceMgr no_sources;
  const llvm::SMDiagnostic moved(no_sources, llvm::SMLoc(), error.getFilename(),
                                 error.getLineNo() + lines_before, error.getColumnNo(),
                                 error.getKind(), error.getMessage(), error.getLineContents(),
                                 error.getRanges());
  std::string text;
  llvm::raw_string_ostream stream(text);
  moved.print(nullptr, stream, /*ShowColors=*/false);
  return text;
}

bool IsNumber(const llvm::MDOperand& operand) {
  return llvm::mdconst::dyn_extract_or_null<llvm::ConstantInt>(operand) != nullptr;
}

// A list of the parameters, counted from 1.
bool NamesParameters(const llvm::MDOperand& operand, const llvm::Function& function) {
  const auto* list = llvm::dyn_cast_or_null<llvm::MDNode>(operand);
  return list != nullptr && llvm::all_of(list->operands(), [&](const llvm::MDOperand& item) {
           return IsNumber(item) &&
                  llvm::mdconst::extract<llvm::ConstantInt>(item)->getLimitedValue() - 1 <
                      function.arg_size();
         });
}

bool IsWellFormed(const llvm::MDNode& annotation) {
  if (annotation.getNumOperands() == 0) return false;
  // LLVM skips one whose subject is gone.
  const auto* subject =
      llvm::mdconst::dyn_extract_or_null<llvm::GlobalValue>(annotation.getOperand(0));
  if (subject == nullptr) return true;
  if (annotation.getNumOperands() % 2 == 0) return false;
  const auto* function = llvm::dyn_cast<llvm::Function>(subject);
  for (unsigned i = 1; i < annotation.getNumOperands(); i += 2) {
    const auto* key = llvm::dyn_cast_or_null<llvm::MDString>(annotation.getOperand(i));
    const llvm::MDOperand& value = annotation.getOperand(i + 1);
    if (key == nullptr) return false;
    if (key->getString() == "grid_constant") {
      if (function == nullptr || !NamesParameters(value, *function)) return false;
      continue;
    }
    const bool for_variables =
        llvm::is_contained({"managed", "sampler", "surface", "texture"}, key->getString());
    if (!IsNumber(value) || (function == nullptr && !for_variables)) return false;
  }
  return true;
}

// LLVM's parser turns !nvvm.annotations into attributes without checking them, and crashes on a
// malformed one. Under another name it leaves them alone.
absl::Status CheckAnnotations(llvm::StringRef text, const std::string& path) {
  std::string renamed = text.str();
  if (absl::StrReplaceAll({{"!nvvm.annotations", "!cubinet.unchecked"}}, &renamed) == 0)
    return absl::OkStatus();
  llvm::LLVMContext context;
  // What else is wrong, the real parse reports.
  context.setDiagnosticHandlerCallBack([](const llvm::DiagnosticInfo*, void*) {});
  llvm::SMDiagnostic ignored;
  const auto module = llvm::parseAssemblyString(renamed, ignored, context);
  const auto* all = module != nullptr ? module->getNamedMetadata("cubinet.unchecked") : nullptr;
  for (unsigned i = 0; all != nullptr && i < all->getNumOperands(); ++i) {
    if (IsWellFormed(*all->getOperand(i))) continue;
    return Rejected(path, ": error: item ", i + 1, " of !nvvm.annotations is malformed; write ",
                    "the function or variable, and then pairs such as !\"kernel\", i32 1");
  }
  return absl::OkStatus();
}

absl::Status Parse(const std::string& source, const std::string& path, llvm::LLVMContext& context,
                   ParsedModule& parsed) {
  // Clang and Triton inherit !nvvmir.version from libdevice, but libNVVM refuses their layouts.
  bool has_libnvvm_layout = false;
  // The parser needs the layout already, for the alignments that the text leaves out.
  const llvm::ParserCallbacks callbacks([&](llvm::StringRef, llvm::StringRef layout) {
    has_libnvvm_layout = layout.empty() || layout.starts_with("e-p:64:64:64");
    return GpuTriple().computeDataLayout(HasShortPointers(layout) ? "shortptr" : "");
  });
  llvm::SMDiagnostic error;
  parsed.module = llvm::parseIR({source, path}, error, context, callbacks, parsed.places.get());
  if (parsed.module == nullptr) return Rejected(Describe(error, parsed.lines_before));
  llvm::Module& module = *parsed.module;
  parsed.for_libnvvm = has_libnvvm_layout && module.getNamedMetadata("nvvmir.version") != nullptr;

  const llvm::Triple& triple = module.getTargetTriple();
  if (!triple.empty() && triple.getArch() != llvm::Triple::nvptx64) {
    return Rejected(path, ": error: this IR is for ", triple.str(), ", not for nvptx64");
  }
  module.setTargetTriple(GpuTriple());
  std::string reason;
  llvm::raw_string_ostream stream(reason);
  if (llvm::verifyModule(module, &stream)) return Rejected(path, ": error: ", reason);
  return absl::OkStatus();
}

// The linker would drop a linkonce function that only a later module calls.
void KeepUnusedFunctions(llvm::Module& module, std::vector<std::string>& names) {
  for (llvm::Function& function : module) {
    if (!function.hasLinkOnceODRLinkage()) continue;
    function.setLinkage(llvm::GlobalValue::WeakODRLinkage);
    names.push_back(function.getName().str());
  }
}

}  // namespace

llvm::Triple GpuTriple() { return llvm::Triple("nvptx64-nvidia-cuda"); }

bool HasShortPointers(llvm::StringRef layout) { return layout.contains("p3:32"); }

absl::StatusOr<std::vector<ParsedModule>> ParseModules(const File& input,
                                                       llvm::LLVMContext& context,
                                                       bool with_places) {
  std::string source = *input.content;
  const auto* start = reinterpret_cast<const unsigned char*>(source.data());
  std::vector<llvm::StringRef> parts = {source};
  if (source.size() < 4 || !llvm::isBitcode(start, start + source.size())) {
    CUBINET_ASSIGN_OR_RETURN(source, CleanText(input.path, source));
    parts = SplitModules(source);
    for (const llvm::StringRef part : parts)
      CUBINET_RETURN_IF_ERROR(CheckAnnotations(part, input.path));
  }
  std::vector<ParsedModule> modules;
  unsigned lines = 0;
  for (const llvm::StringRef part : parts) {
    ParsedModule& parsed = modules.emplace_back();
    parsed.lines_before = lines;
    if (with_places) parsed.places = std::make_unique<llvm::AsmParserContext>();
    CUBINET_RETURN_IF_ERROR(Parse(part.str(), input.path, context, parsed));
    lines += part.count('\n');
  }
  return modules;
}

absl::StatusOr<ParsedModule> ParseAndLink(const File& input, llvm::LLVMContext& context) {
  CUBINET_ASSIGN_OR_RETURN(std::vector<ParsedModule> modules,
                           ParseModules(input, context, /*with_places=*/false));
  ParsedModule whole = std::move(modules.front());
  llvm::Linker linker(*whole.module);
  std::vector<std::string> kept;
  for (ParsedModule& part : llvm::drop_begin(modules)) {
    KeepUnusedFunctions(*part.module, kept);
    if (linker.linkInModule(std::move(part.module))) {
      return Rejected(input.path, ":", part.lines_before + 1,
                      ": error: this module cannot be linked with those before it");
    }
  }
  for (const std::string& name : kept) {
    llvm::Function* function = whole.module->getFunction(name);
    if (function != nullptr && function->hasWeakODRLinkage())
      function->setLinkage(llvm::GlobalValue::LinkOnceODRLinkage);
  }
  return whole;
}

}  // namespace cubinet
