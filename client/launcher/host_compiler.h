#pragma once

// Asks GCC's driver, or a wrapper around it, what it would do.

#include <string>
#include <vector>

#include "client/launcher/programs.h"

namespace cubinet {

// The programs that a command would run: the compiler proper, and then perhaps the assembler. The
// file between those two is called `assembly`. An error if the server could not run just those.
absl::StatusOr<std::vector<CommandWords>> ProgramsOfDriver(CommandWords command,
                                                           const Variables& variables,
                                                           const std::string& assembly);

struct DriverSurroundings {
  // The program that starts the compiler proper, with no link in its path.
  std::string driver;
  // What it gives that compiler, which a wrapper may have changed.
  Variables variables;
};

absl::StatusOr<DriverSurroundings> SurroundingsOfDriver(const std::string& program,
                                                        const Variables& variables);

// To find those out, the driver is made to run `cubinet` with this in place of the compiler.
inline constexpr const char* kTellSurroundings = "--tell-surroundings";
void TellSurroundings();

// Where a command of ProgramsOfDriver() searches for headers, in order.
std::vector<std::string> SearchedFolders(const CommandWords& compiler, const Variables& variables);

}  // namespace cubinet
