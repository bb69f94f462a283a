@0xcf641f7070f7c9aa;
# A batch is the size of its header (32 bits, little-endian), the header as an unpacked Cap'n Proto
# message, and one zstd frame.

using Cxx = import "/capnp/c++.capnp";
$Cxx.namespace("weir::schema");

using import "event.capnp".Kind;

struct BatchHeader {
  version @0 :UInt16;
  tenant @1 :Text;
  encoding @2 :Encoding;
  inflatedSize @3 :UInt32;
  checksum @4 :UInt64;         # XXH3-64 of the frame.
  runs @5 :List(Run);          # In the order of the events. Their counts add up to the batch's.
  minutes @6 :List(Minute);    # Counts by the events' own time.

  enum Encoding {
    events @0;  # The payload layout in docs/internals/formats.md.
  }

  struct Run {
    producerHigh @0 :UInt64;
    producerLow @1 :UInt64;
    firstSequence @2 :UInt64;
    count @3 :UInt32;
    span @4 :UInt32;  # Sequence numbers used up; above count where a filter removed events.
    kind @5 :Kind;
  }

  struct Minute {
    minute @0 :Int32;  # Since 1970.
    count @1 :UInt32;
    meanMs @2 :UInt16;  # The mean of those events' times, from the start of the minute.
  }
}
