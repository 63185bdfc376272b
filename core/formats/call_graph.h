#pragma once

#include <map>
#include <set>
#include <vector>

namespace cubinet {

// Finds the functions that have a property themselves or through what they call.
template <typename Function>
class CallGraph {
 public:
  void AddCall(const Function& caller, const Function& callee) { callers_[callee].insert(caller); }
  void Mark(const Function& function) { marked_.insert(function); }

  std::set<Function> MarkedAndTheirCallers() const {
    std::set<Function> found = marked_;
    std::vector<Function> pending(found.begin(), found.end());
    while (!pending.empty()) {
      const auto callers = callers_.find(pending.back());
      pending.pop_back();
      if (callers == callers_.end()) continue;
      for (const Function& caller : callers->second) {
        if (found.insert(caller).second) pending.push_back(caller);
      }
    }
    return found;
  }

 private:
  std::map<Function, std::set<Function>> callers_;
  std::set<Function> marked_;
};

}  // namespace cubinet
