#pragma once

#include <functional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/job/job.h"
#include "compiler/job/step.h"

namespace cubinet {

// The descriptors of the files in memory that a job writes.
struct JobFiles {
  // For the main output, unless the job returns that.
  int output = -1;
  // A job that becomes another program may add fields to the JobReport in this one.
  int report = -1;
};

// What a worker program has made ready, once, for all its jobs.
struct Worker {
  // The files and folders that a job may read.
  std::vector<std::string> visible;
  // Of the libraries that decide its output, where those are not the toolchain's.
  Digest libraries;
  // Runs in a confined process of its own, and may end by becoming another program. Its stdout and
  // stderr join the log. A Rejected status is a refusal of the input.
  std::function<absl::StatusOr<JobResult>(const Job& job, const JobFiles& files)> run;
  // The same for a step. It returns only if it fails.
  std::function<absl::Status(const StepJob& step)> become_step;
};

// The main loop of a worker program: forks a process for each job until the pool goes away.
// The process must have one thread. Returns the exit status.
int ServeJobs(const absl::StatusOr<Worker>& worker, absl::string_view sandbox);

// The paths of the shared libraries that this process has loaded.
std::vector<std::string> LoadedLibraries();

}  // namespace cubinet
