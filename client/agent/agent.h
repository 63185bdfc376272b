#pragma once

// The agent is a `cubinet` process that serves one running program: our libnvrtc in it, or our
// Python hooks. So gRPC stays out of that program, and a call costs no new process or connection.
//
// It takes one question at a time on its standard input, which is a socket
// (core/base/field_socket.h), and ends when that closes. An answer is "ok" and a value; "none"; or
// "error" and a message.
//
//   nvrtc LIBRARY FOLDER WHY_LOCAL CALL   an NvrtcResult; none if the program must compile it
//   get NAMESPACE KEY USER                an opaque entry; USER names the framework, for the log
//   put NAMESPACE KEY CONTENT
//   index MIRRORS RELEASE TRUSTED_KEYS    for a loader: a cubinet_status as one byte, then the
//                                         index or the text of the error
//   code MIRRORS DIGEST KEY               the same, for a kernel's code
//   digest PATH                           of a tool, in hexadecimal
//   toolchain PATH                        the digest of a toolchain that has that ptxas
//   ptxas LINKS PATH                      the path of a stand-in for that ptxas
//   libnvrtc LINKS PATH                   the path of our libnvrtc for that one
//   needed-nvrtc PATH                     the libnvrtc that loading that library would load

namespace cubinet {

inline constexpr const char* kAgentArgument = "--agent";

// Forks, so that the program has no child to wait for. Gives the exit status.
int RunAgent();

}  // namespace cubinet
