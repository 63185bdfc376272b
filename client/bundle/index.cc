#include "client/bundle/index.h"

#include <algorithm>

#include "bundle_generated.h"
#include "core/base/byte_reader.h"
#include "core/base/status.h"
#include "core/formats/parameter_types.h"

namespace cubinet {
namespace {

using flatbuffers::FlatBufferBuilder;
using flatbuffers::Offset;
using Shape = std::optional<std::array<uint32_t, 3>>;

absl::Status Damaged() { return absl::DataLossError("its index is damaged"); }

// Each part is built in a statement of its own: the order of a call's arguments differs between
// compilers, and would change the bytes.
class Encoder {
 public:
  std::string Root(const BundleRoot& root) {
    const auto pages = List(root.pages, [&](const PageLink& page) {
      const auto id = Text(page.first_id);
      const auto digest = Text(page.digest.bytes());
      return stored::CreatePageLink(builder_, id, page.frame.offset, page.frame.size, digest);
    });
    return Finish(stored::CreateRoot(builder_, pages, root.entry_count, root.incomplete));
  }

  std::string Page(std::span<const Entry> entries) {
    return Finish(stored::CreatePage(
        builder_, List(entries, [&](const Entry& entry) { return Add(entry); })));
  }

 private:
  Offset<flatbuffers::String> Text(absl::string_view text) {
    return builder_.CreateSharedString(text.data(), text.size());
  }

  template <typename Items, typename Add>
  auto List(const Items& items, Add add)
      -> Offset<flatbuffers::Vector<decltype(add(*items.begin()))>> {
    std::vector<decltype(add(*items.begin()))> added;
    added.reserve(items.size());
    for (const auto& item : items) added.push_back(add(item));
    return builder_.CreateVector(added);
  }

  Offset<flatbuffers::Vector<uint32_t>> Add(const Shape& shape) {
    return shape ? builder_.CreateVector(shape->data(), shape->size()) : 0;
  }

  Offset<flatbuffers::Vector<Offset<flatbuffers::String>>> AddTypes(const KernelInfo& kernel) {
    const auto is_unknown = [](const Parameter& parameter) { return parameter.type.empty(); };
    if (std::ranges::all_of(kernel.params, is_unknown)) return 0;
    return List(kernel.params, [&](const Parameter& parameter) { return Text(parameter.type); });
  }

  Offset<stored::Variant> Add(const Variant& variant) {
    const KernelInfo& kernel = variant.kernel;
    std::vector<stored::Parameter> parameters;
    parameters.reserve(kernel.params.size());
    for (const Parameter& p : kernel.params) {
      parameters.emplace_back(p.offset, p.size, p.alignment, static_cast<uint32_t>(p.kind));
    }
    const auto params = builder_.CreateVectorOfStructs(parameters);
    const auto [key, digest, name, symbol, target] =
        std::array{Text(variant.key.bytes()), Text(variant.digest.bytes()), Text(kernel.name),
                   Text(kernel.symbol), Text(kernel.target.Name())};
    const auto instructions = Text(kernel.ptx_instructions);
    const auto [block, cluster] =
        std::array{Add(kernel.required_block), Add(kernel.required_cluster)};
    const auto types = AddTypes(kernel);
    return stored::CreateVariant(
        builder_, key, digest, variant.size, variant.frame.offset, variant.frame.size,
        variant.base.offset, variant.base.size, name, symbol, target, params, kernel.assembled,
        kernel.registers, kernel.spill_bytes ? int64_t{*kernel.spill_bytes} : -1,
        kernel.stack_bytes, kernel.static_shared_bytes, kernel.dynamic_shared_bytes,
        kernel.max_threads, block, cluster, kernel.waits_for_predecessor, instructions, types,
        kernel.grid_counts_clusters);
  }

  Offset<stored::Entry> Add(const Entry& entry) {
    const auto tags = List(entry.tags, [&](const auto& tag) {
      const auto [name, value] = std::array{Text(tag.first), Text(tag.second)};
      return stored::CreateTag(builder_, name, value);
    });
    const auto options = List(entry.options, [&](const std::string& text) { return Text(text); });
    const auto variants =
        List(entry.variants, [&](const Variant& variant) { return Add(variant); });
    const ToolchainId& toolchain = entry.toolchain;
    const auto [id, source, source_digest, host, name, digest, version] =
        std::array{Text(entry.id),         Text(entry.source),   Text(entry.source_digest.bytes()),
                   Text(entry.host),       Text(toolchain.name), Text(toolchain.digest.bytes()),
                   Text(toolchain.version)};
    return stored::CreateEntry(builder_, id, tags, source, source_digest, options, host, name,
                               digest, version, variants);
  }

  template <typename Table>
  std::string Finish(Offset<Table> table) {
    builder_.Finish(table);
    return {reinterpret_cast<const char*>(builder_.GetBufferPointer()), builder_.GetSize()};
  }

  FlatBufferBuilder builder_;
};

// Null unless every table, list and text lies within `bytes`.
template <typename Table>
const Table* Verified(const std::string& bytes) {
  if (bytes.size() > kMaxIndexPartBytes) return nullptr;
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(bytes.data()), bytes.size());
  return verifier.VerifyBuffer<Table>(nullptr) ? flatbuffers::GetRoot<Table>(bytes.data())
                                               : nullptr;
}

absl::string_view View(const flatbuffers::String* text) { return {text->c_str(), text->size()}; }

// Tables may share what they point to, so a small damaged part could stand for a huge one.
class Decoder {
 public:
  bool ok() const { return ok_; }

  PageLink Read(const stored::PageLink& link) {
    return {Text(link.first_id()), {link.offset(), link.size()}, ReadDigest(link.digest())};
  }

  Entry Read(const stored::Entry& from) {
    Entry entry{.id = Text(from.id()),
                .source = Text(from.source()),
                .source_digest = ReadDigest(from.source_digest()),
                .host = Text(from.host()),
                .toolchain = {Text(from.toolchain_name()), ReadDigest(from.toolchain_digest()),
                              Text(from.toolchain_version())}};
    for (const auto* tag : *from.tags()) entry.tags.emplace(Text(tag->name()), Text(tag->value()));
    for (const auto* option : *from.options()) {
      if (Spend(sizeof(std::string))) entry.options.push_back(Text(option));
    }
    for (const auto* variant : *from.variants()) {
      if (Spend(sizeof(Variant))) entry.variants.push_back(Read(*variant));
    }
    ok_ = ok_ && !entry.variants.empty();
    return entry;
  }

 private:
  bool Spend(uint64_t bytes) {
    spent_ += bytes;
    ok_ = ok_ && spent_ <= 4 * kMaxIndexPartBytes;
    return ok_;
  }

  std::string Text(const flatbuffers::String* text) {
    return Spend(text->size()) ? text->str() : "";
  }

  Digest ReadDigest(const flatbuffers::String* text) {
    ok_ = ok_ && text->size() == Digest::kSize;
    return ReadAt<Digest>(View(text), 0).value_or(Digest());
  }

  static Shape ReadShape(const flatbuffers::Vector<uint32_t>* shape) {
    if (shape == nullptr || shape->size() != 3) return std::nullopt;
    return std::array{shape->Get(0), shape->Get(1), shape->Get(2)};
  }

  void ReadTypes(const stored::Variant& from, KernelInfo& kernel) {
    const auto* types = from.param_types();
    if (types == nullptr) {
      AddParameterTypes(kernel.symbol, kernel);
      for (const Parameter& parameter : kernel.params) Spend(parameter.type.size());
      return;
    }
    ok_ = ok_ && types->size() == kernel.params.size();
    for (uint32_t i = 0; ok_ && i < types->size(); ++i) kernel.params[i].type = Text(types->Get(i));
  }

  Variant Read(const stored::Variant& from) {
    const absl::StatusOr<Target> target = Target::Parse(Text(from.target()));
    ok_ = ok_ && target.ok() && from.size() <= kMaxCodeBytes;
    KernelInfo kernel{.name = Text(from.name()),
                      .symbol = Text(from.symbol()),
                      .target = target.value_or(Target()),
                      .assembled = from.assembled(),
                      .registers = from.registers(),
                      .stack_bytes = from.stack_bytes(),
                      .static_shared_bytes = from.static_shared_bytes(),
                      .dynamic_shared_bytes = from.dynamic_shared_bytes(),
                      .max_threads = from.max_threads(),
                      .required_block = ReadShape(from.required_block()),
                      .required_cluster = ReadShape(from.required_cluster()),
                      .waits_for_predecessor = from.waits_for_predecessor(),
                      .ptx_instructions = Text(from.ptx_instructions()),
                      .grid_counts_clusters = from.grid_counts_clusters()};
    if (from.spill_bytes() >= 0) kernel.spill_bytes = from.spill_bytes();
    if (Spend(from.params()->size() * sizeof(Parameter))) {
      for (const stored::Parameter* p : *from.params()) {
        const bool known = p->kind() <= static_cast<uint32_t>(Parameter::Kind::kPointer);
        kernel.params.push_back({p->offset(), p->size(), p->alignment(),
                                 static_cast<Parameter::Kind>(known ? p->kind() : 0)});
      }
    }
    ReadTypes(from, kernel);
    return {.kernel = std::move(kernel),
            .key = ReadDigest(from.key()),
            .digest = ReadDigest(from.digest()),
            .size = from.size(),
            .frame = {from.frame_offset(), from.frame_size()},
            .base = {from.base_offset(), from.base_size()}};
  }

  uint64_t spent_ = 0;
  bool ok_ = true;
};

}  // namespace

std::string EncodeRoot(const BundleRoot& root) { return Encoder().Root(root); }

absl::StatusOr<BundleRoot> DecodeRoot(const std::string& bytes) {
  const auto* from = Verified<stored::Root>(bytes);
  if (from == nullptr) return Damaged();
  Decoder decoder;
  BundleRoot root{.entry_count = from->entry_count(), .incomplete = from->incomplete()};
  root.pages.reserve(from->pages()->size());
  for (const auto* link : *from->pages()) root.pages.push_back(decoder.Read(*link));
  if (!decoder.ok() || !std::ranges::is_sorted(root.pages, {}, &PageLink::first_id))
    return Damaged();
  return root;
}

std::string EncodePage(std::span<const Entry> entries) { return Encoder().Page(entries); }

absl::StatusOr<std::vector<Entry>> DecodePage(const std::string& bytes,
                                              std::optional<absl::string_view> only) {
  const auto* page = Verified<stored::Page>(bytes);
  if (page == nullptr) return Damaged();
  Decoder decoder;
  std::vector<Entry> entries;
  for (const auto* entry : *page->entries()) {
    if (!only || View(entry->id()) == *only) entries.push_back(decoder.Read(*entry));
    if (!decoder.ok()) return Damaged();
  }
  return entries;
}

}  // namespace cubinet
