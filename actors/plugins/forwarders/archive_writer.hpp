#pragma once

#include "actors/plugins/common/archive/writer_note.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir::archive {

/// Adds files and minutes to one stream's archive, beside any number of other nodes.
///
/// Before each step it writes a note of what it is about to do, and then reads the others' notes.
/// Of two writers whose steps clash, at least one therefore sees the other and gives way: no minute
/// is closed under a file, and no event is added twice.
class Writer {
 public:
  struct Settings {
    std::string name;  ///< No other writer has it, and it is the same after a restart.
    Compression format = Compression::zstd;
    Duration retention = forever;
  };

  /// How long a file that another writer has announced is waited for.
  static constexpr Duration upload_deadline = 2min;

  Writer(std::unique_ptr<ObjectStore> store, Settings settings, std::function<Timestamp()> clock)
      : store_(std::move(store)), settings_(std::move(settings)), clock_(std::move(clock)) {}

  /// Adds, as one file, those events that the archive lacks. `Code::interrupted` if it gives way,
  /// and `LikelyCause::size` if a smaller file might do.
  Result<> add(const Delivery& delivery);

  /// Opens the current minute and purges. To be called as each minute begins.
  Result<> maintain();

 private:
  Result<> load();
  Result<> try_to_add(const Delivery& delivery);
  [[nodiscard]] std::string encode(const Delivery& delivery, WriterNote::Marks& added) const;
  Result<> save();
  /// Merges the others' notes, and returns those whose file is still to come.
  Result<std::map<std::string, WriterNote>> read_other_notes();
  Result<bool> has_file(const WriterNote& note);
  Result<> open_minute(const std::map<std::string, WriterNote>& busy);

  std::unique_ptr<ObjectStore> store_;
  Settings settings_;
  std::function<Timestamp()> clock_;
  WriterNote note_;
  bool loaded_ = false;  ///< False after a failure, which may or may not have left a file.
  Minute open_;
  bool alone_ = true;  ///< Whether it has found no other writer's note.
};

}  // namespace weir::archive
