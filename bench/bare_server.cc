// The floor for a hit: answers every Compile with BYTES that it reads from RocksDB.
//   bare_server FOLDER ADDRESS BYTES

#include <absl/synchronization/mutex.h>
#include <grpcpp/grpcpp.h>
#include <rocksdb/db.h>

#include <algorithm>
#include <random>

#include "cubinet/v1/service.grpc.pb.h"

namespace {

class BareService final : public cubinet::v1::Cubinet::Service {
 public:
  explicit BareService(rocksdb::DB& database) : database_(database) {}

  grpc::Status Compile(grpc::ServerContext* /*context*/,
                       const cubinet::v1::CompileRequest* /*request*/,
                       cubinet::v1::CompileResponse* response) override {
    std::string* content = response->mutable_result()->mutable_artifact()->mutable_content();
    return database_.Get({}, "key", content).ok() ? grpc::Status::OK : grpc::Status::CANCELLED;
  }

 private:
  rocksdb::DB& database_;
};

}  // namespace

int main(int argc, char** argv) {
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (argc != 4) return 2;
  rocksdb::Options options;
  options.create_if_missing = true;
  rocksdb::DB* database = nullptr;
  std::string content(std::stoul(argv[3]), '\0');
  std::ranges::generate(content, std::minstd_rand(content.size()));
  if (!rocksdb::DB::Open(options, argv[1], &database).ok() ||
      !database->Put({}, "key", content).ok())
    return 1;
  BareService service(*database);
  grpc::ServerBuilder()
      .AddListeningPort(argv[2], grpc::InsecureServerCredentials())
      .RegisterService(&service)
      .BuildAndStart()
      ->Wait();
}
