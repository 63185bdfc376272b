#include "client/guard/constant_banks.h"

#include <algorithm>
#include <array>

#include "absl/strings/match.h"
#include "absl/strings/str_format.h"

namespace cubinet {
namespace {

constexpr uint32_t kVariablesBank = 3;

// A pointer to a __constant__ variable is made from the bank's address, which the driver leaves
// among its own constants, in a place that depends on the GPU.
struct AddressPlace {
  int first_target;
  int last_target;
  const char* operand;
};

constexpr auto kAddressPlaces = std::to_array<AddressPlace>({
    {75, 89, "c[0x0][0x50]"},
    {90, 90, "c[0x0][0xd0]"},
    {100, 121, "c[0x0][0x120]"},
});

}  // namespace

bool MayReadBank(const std::vector<std::string>& instructions, const Target& target,
                 uint32_t bank) {
  const auto mentions = [&](absl::string_view operand) {
    return std::ranges::any_of(instructions, [&](const std::string& instruction) {
      return absl::StrContains(instruction, operand);
    });
  };
  if (mentions(absl::StrFormat("c[0x%x]", bank))) return true;
  if (bank != kVariablesBank) return false;
  const auto* place = std::ranges::find_if(kAddressPlaces, [&](const AddressPlace& each) {
    return each.first_target <= target.number() && target.number() <= each.last_target;
  });
  return place == kAddressPlaces.end() || mentions(place->operand);
}

}  // namespace cubinet
