#include "cubinet/request.h"

namespace cubinet {

File File::FromContent(std::string path, std::string content) {
  const Digest digest = Digest::Of(content);
  return {std::move(path), digest, std::make_shared<const std::string>(std::move(content))};
}

}  // namespace cubinet
