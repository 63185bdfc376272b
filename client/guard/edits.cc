#include "client/guard/edits.h"

#include <algorithm>
#include <map>

namespace cubinet {

// Debian's dtl would do this, but recent compilers refuse its header.
std::vector<Edit> EditsBetween(const std::vector<std::string>& before,
                               const std::vector<std::string>& after) {
  // Equal lines get equal numbers, which are quicker to compare in the loop over all pairs.
  std::map<std::string, size_t> numbers;
  const auto number_of = [&](const std::string& line) {
    return numbers.emplace(line, numbers.size()).first->second;
  };
  const size_t width = after.size();
  std::vector<size_t> columns(width);
  std::ranges::transform(after, columns.begin(), number_of);

  // The longest common subsequence, with a row for each line of `before` and a column for each of
  // `after`. `common` says how many lines the two share from this row and a column on, and `below`
  // says so for the next row. Of the other rows only `removes` is kept, a bit for each cell.
  std::vector<uint32_t> common(width + 1);
  std::vector<uint32_t> below(width + 1);
  std::vector<bool> removes(before.size() * width);
  for (size_t row = before.size(); row-- > 0;) {
    const size_t line = number_of(before[row]);
    common.swap(below);
    for (size_t column = width; column-- > 0;) {
      common[column] = line == columns[column] ? below[column + 1] + 1
                                               : std::max(below[column], common[column + 1]);
      removes[row * width + column] = common[column] == below[column];
    }
  }

  std::vector<Edit> edits;
  for (size_t row = 0, column = 0; row < before.size() || column < width;) {
    Edit edit = row < before.size() ? Edit::kRemove : Edit::kAdd;
    if (row < before.size() && column < width) {
      if (before[row] == after[column]) {
        edit = Edit::kKeep;
      } else if (!removes[row * width + column]) {
        edit = Edit::kAdd;
      }
    }
    edits.push_back(edit);
    if (edit != Edit::kAdd) ++row;
    if (edit != Edit::kRemove) ++column;
  }
  return edits;
}

}  // namespace cubinet
