#include "client/guard/diff_page.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/guard/edits.h"
#include "client/guard/occupancy.h"
#include "core/base/text.h"
#include "core/formats/sass.h"

namespace cubinet {
namespace {

using Lines = std::vector<std::string>;

constexpr size_t kBarsInAChart = 12;
// Aligning takes time and memory for each pair of lines.
constexpr size_t kMaxAlignedLines = 4000;
constexpr size_t kContextLines = 3;

struct Column {
  const char* title;
  std::optional<uint64_t> (*value)(const Specimen&);
};

std::optional<uint64_t> IfAssembled(const Specimen& specimen, uint64_t value) {
  return specimen.kernel.assembled ? std::optional(value) : std::nullopt;
}

std::optional<uint64_t> InstructionsIfKnown(const Specimen& specimen) {
  const InstructionCounts counts = specimen.Counts();
  return counts.empty() ? std::nullopt : std::optional(TotalOf(counts));
}

constexpr auto kColumns = std::to_array<Column>({
    {"Instructions", InstructionsIfKnown},
    {"Registers", [](const Specimen& it) { return IfAssembled(it, it.kernel.registers); }},
    {"Local bytes", [](const Specimen& it) { return IfAssembled(it, it.kernel.stack_bytes); }},
    {"Occupancy %",
     [](const Specimen& it) { return IfAssembled(it, OccupancyPercent(it.kernel)); }},
});

const char* Verdict(const KernelDiff& diff) { return diff.regression() ? "regressed" : "changed"; }

std::string Title(const KernelDiff& diff) { return EscapeMarkup(diff.Title()); }

std::array<std::optional<uint64_t>, 2> Values(const KernelDiff& diff, const Column& column) {
  return {diff.before ? column.value(*diff.before) : std::nullopt,
          diff.after ? column.value(*diff.after) : std::nullopt};
}

double PercentChange(const std::array<std::optional<uint64_t>, 2>& values) {
  if (!values[0] || !values[1]) return 0;
  return 100 * (static_cast<double>(*values[1]) - *values[0]) / std::max<uint64_t>(*values[0], 1);
}

std::string Chart(const std::vector<KernelDiff>& diffs, const Column& column) {
  std::vector<std::pair<double, const KernelDiff*>> bars;
  for (const KernelDiff& diff : diffs) {
    if (const double change = PercentChange(Values(diff, column)); change != 0)
      bars.emplace_back(change, &diff);
  }
  if (bars.empty()) return "";
  std::ranges::stable_sort(bars, std::greater(),
                           [](const auto& bar) { return std::abs(bar.first); });
  bars.resize(std::min(bars.size(), kBarsInAChart));
  std::string html =
      absl::StrCat("<figure><figcaption>", column.title, ": the largest changes</figcaption>");
  for (const auto& [change, diff] : bars) {
    const double width = 50 * std::abs(change / bars[0].first);
    absl::StrAppendFormat(
        &html,
        R"(<span title="%s">%s</span><svg role="img"><rect class="%s" x="%.1f%%" width="%.1f%%" height="100%%"/>)"
        R"(<line x1="50%%" x2="50%%" y2="100%%"/></svg><b>%+.1f%%</b>)",
        Title(*diff), Title(*diff), Verdict(*diff), change < 0 ? 50 - width : 50, width, change);
  }
  return html + "</figure>\n";
}

std::string Row(const KernelDiff& diff, size_t rank, bool has_listing) {
  const std::string id = EscapeMarkup(diff.member.empty() ? diff.id : diff.Title());
  std::string html = absl::StrFormat(
      R"(<tr><td data-value="%d">%d<td>%s<td>%s<td><span class="badge %s">%s</span>)", rank, rank,
      has_listing ? absl::StrFormat(R"(<a href="#code%d">%s</a>)", rank, id) : id,
      EscapeMarkup(diff.target), Verdict(diff), Verdict(diff));
  for (const Column& column : kColumns) {
    const auto values = Values(diff, column);
    const auto text = [&](int side) {
      return values[side] ? absl::StrCat(*values[side]) : "&ndash;";
    };
    absl::StrAppend(&html, R"(<td class="number" data-value=")", PercentChange(values), R"(">)",
                    text(0), values[0] == values[1] ? "" : " &rarr; " + text(1));
  }
  html += "<td>";
  for (const Change& change : diff.changes)
    absl::StrAppend(&html, change.regression ? "<div class=bad>" : "<div>",
                    EscapeMarkup(change.text), "</div>");
  return html + "\n";
}

// Line numbers of both sides, 0 for none. Lines are paired by their opcodes, since registers move
// freely.
struct Pair {
  size_t left;
  size_t right;
  bool same;
};

std::vector<Pair> Align(const std::array<Lines, 2>& code) {
  std::array<Lines, 2> opcodes;
  for (int side = 0; side < 2; ++side) {
    for (size_t i = 0; i < std::min(code[side].size(), kMaxAlignedLines); ++i)
      opcodes[side].emplace_back(OpcodeOf(code[side][i]));
  }

  std::vector<Pair> pairs;
  // The first row of this run of changes that is free, on each side.
  std::array<size_t, 2> free{};
  std::array<size_t, 2> line{};
  for (const Edit edit : EditsBetween(opcodes[0], opcodes[1])) {
    if (edit == Edit::kKeep) {
      ++line[0];
      ++line[1];
      pairs.push_back({line[0], line[1], true});
      free.fill(pairs.size());
      continue;
    }
    const int side = edit == Edit::kAdd ? 1 : 0;
    if (free[side] == pairs.size()) pairs.push_back({});
    ++line[side];
    Pair& pair = pairs[free[side]];
    if (side == 0) {
      pair.left = line[side];
    } else {
      pair.right = line[side];
    }
    ++free[side];
  }
  return pairs;
}

std::string SideBySide(const KernelDiff& diff, size_t rank, const std::array<Lines, 2>& code) {
  std::vector<Pair> pairs = Align(code);
  // Where no opcode moved, it is the operands that show the change.
  if (std::ranges::all_of(pairs, &Pair::same)) {
    for (Pair& pair : pairs) {
      pair.same = SameButForNames(code[0][pair.left - 1], code[1][pair.right - 1]);
    }
  }
  const auto cells = [&](int side, size_t line, const Pair& pair) {
    if (line == 0) return std::string("<td><td>");
    const char* mark = side == 0 ? " class=removed" : " class=added";
    return absl::StrCat("<td>", line, "<td", pair.same ? "" : mark, ">",
                        EscapeMarkup(code[side][line - 1]));
  };
  std::string html = absl::StrFormat(
      R"(<details id="code%d"%s><summary>%d. %s</summary><table class="code"><col><col><col><col>)",
      rank, rank <= 3 ? " open" : "", rank, Title(diff));
  size_t skipped = 0;
  const auto end_gap = [&] {
    if (skipped == 0) return;
    absl::StrAppend(&html, "<tr class=gap><td colspan=4>lines with the same opcodes: ", skipped,
                    "\n");
    skipped = 0;
  };
  for (size_t i = 0; i < pairs.size(); ++i) {
    // A line is left out unless it or one near it differs.
    const Pair* first = pairs.data() + (i - std::min(i, kContextLines));
    const Pair* last = pairs.data() + std::min(pairs.size(), i + kContextLines + 1);
    if (std::all_of(first, last, [](const Pair& pair) { return pair.same; })) {
      ++skipped;
      continue;
    }
    end_gap();
    absl::StrAppend(&html, "<tr>", cells(0, pairs[i].left, pairs[i]),
                    cells(1, pairs[i].right, pairs[i]), "\n");
  }
  end_gap();
  if (std::max(code[0].size(), code[1].size()) > kMaxAlignedLines)
    absl::StrAppend(&html, "<tr class=gap><td colspan=4>Cut after ", kMaxAlignedLines, " lines");
  return html + "</table></details>\n";
}

}  // namespace

std::string DiffReport::Summary() const {
  const size_t regressed = std::ranges::count_if(diffs, &KernelDiff::regression);
  return absl::StrCat(regressed, " regressed, ", diffs.size() - regressed, " changed, ", identical,
                      " unchanged");
}

std::string DiffPage(const DiffReport& report) {
  std::map<std::string, std::string> files = DiffPageFiles();
  const std::string title =
      absl::StrCat(EscapeMarkup(report.old_name), " &rarr; ", EscapeMarkup(report.new_name));
  std::string html = absl::StrCat(
      R"(<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>)",
      title, "</title><style>", files["style.css"], "</style>\n<h1>", title,
      "</h1><p class=summary>", report.Summary(), "</p>\n");
  for (const std::string& warning : report.warnings)
    absl::StrAppend(&html, "<p>", EscapeMarkup(warning), "</p>\n");
  html += "<div class=charts>";
  for (const Column& column : kColumns) html += Chart(report.diffs, column);
  html +=
      "</div><h2>Kernels whose code differs</h2><p>Click a heading to sort. Figures sort by their "
      "change.</p><table id=kernels><thead><tr>";
  std::vector<std::string> headings = {"Rank", "Kernel", "Target", "Verdict"};
  for (const Column& column : kColumns) headings.emplace_back(column.title);
  for (const std::string& heading : headings)
    absl::StrAppend(&html, "<th><button>", heading, "</button>");
  html += "<th>Changes<tbody>\n";
  for (size_t i = 0; i < report.diffs.size(); ++i)
    html += Row(report.diffs[i], i + 1, i < report.listings.size());
  html += "</table>";
  if (!report.listings.empty())
    absl::StrAppend(&html, "<h2>Old and new code of the first ", report.listings.size(), "</h2>\n");
  for (size_t i = 0; i < report.listings.size(); ++i)
    html += SideBySide(report.diffs[i], i + 1, report.listings[i]);
  return absl::StrCat(html, "<script>", files["sort.js"], "</script></html>\n");
}

}  // namespace cubinet
