#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "client/launcher/local_files.h"
#include "core/base/recent_values.h"
#include "core/request/nvrtc_call.h"
#include "cubinet/request.h"

namespace cubinet {

// Where a call of NVRTC looks for headers on this machine.
struct HeaderSearch {
  static HeaderSearch Of(const NvrtcCall& call, std::string working_directory);

  // Whether its sources could include that file. A server must get no other, whatever it asks for.
  bool MayInclude(const std::string& spelling) const;

  std::string working_directory;
  std::string source_folder;
  std::vector<std::string> folders;
  // With their quotation marks or angle brackets.
  std::set<std::string> includes;
  std::set<std::string> macros;
  // Files that the server has asked for, and that no scan had found.
  std::set<std::string> also;
};

// Guesses the headers of a program's calls. Its many calls have much the same ones, so it reads
// each file once, and trusts that picture until a file that NVRTC has used turns out to differ.
class NvrtcHeaders {
 public:
  // By tidy spelling. Each file's path is its real one, without the first slash.
  using Files = std::map<std::string, File>;

  std::shared_ptr<const Files> Guess(const HeaderSearch& search);

  // Whether the file at that absolute path has that content now.
  bool IsCurrent(const std::string& path, const Digest& digest);
  // Whether the picture has a file there.
  bool Knows(const std::string& path);
  void Forget();

 private:
  struct Picture {
    explicit Picture(const std::string& folder) : files(folder) {}

    LocalFiles files;
    RecentValues<std::string, std::shared_ptr<const Files>> guesses{64};
  };

  std::shared_ptr<const Files> Scan(const HeaderSearch& search);

  std::optional<Picture> picture_;
  // By path: a FileStamp, and the content that the file had with it.
  std::map<std::string, std::pair<std::string, Digest>> checked_;
};

}  // namespace cubinet
