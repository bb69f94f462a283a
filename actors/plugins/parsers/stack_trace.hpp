#pragma once

#include <cstdint>
#include <string_view>

/// Which lines belong to the stack traces of Python, Go, Java, .NET, Node.js, Ruby and Rust.
namespace weir::stack_trace {

/// Where in a record its latest line lies. The numbers are stored.
enum class Place : uint8_t {
  plain,
  stamped,  ///< A line of a log, with a time or a level in front.
  message,  ///< An exception's, which frames will follow.
  frames,
  python_frames,  ///< The exception comes after them.
  python_cause,   ///< Another traceback comes.
  last_message,   ///< An exception's, which nothing need follow.
  announced,      ///< The next line is the message, whatever it looks like.
  go,
  ruby,
  python_group,  ///< Its lines have a margin, but for the further ones of a message.
};

/// Any text can be a further line of a message, so it waits for a later line to tell.
enum class Verdict : uint8_t {
  joins,  ///< It belongs to the record, and so do the lines that wait.
  waits,
  follows,       ///< It belongs to the line before it, even if that is one that waits.
  begins,        ///< It begins a record, and the lines that wait are records too.
  begins_after,  ///< It begins a record, and the lines that wait end the one before.
};

struct Step {
  Verdict verdict = Verdict::begins;
  Place place = Place::plain;  ///< After the line.
};

/// `record` is what has been joined so far, and is empty before the first line.
Step step(Place place, std::string_view record, bool lines_wait, std::string_view line);

/// Whether the lines that wait belong to the record if no further line comes.
bool keeps_waiting_lines(Place place, std::string_view record);

bool is_indented(std::string_view line);

}  // namespace weir::stack_trace
